#include "findings/facts/soak.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace soak_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_soak_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<SoakFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
