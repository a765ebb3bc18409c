#include "findings/facts/twin.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace twin_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_twin_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<TwinFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
