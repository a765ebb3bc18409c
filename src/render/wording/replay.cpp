#include "render/wording/families.h"
#include "replay/facts.h"

namespace whydiff {
namespace {

using namespace replay_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_replay_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<ReplayFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
