#include "findings/facts/onset.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace onset_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_onset_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<OnsetFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
