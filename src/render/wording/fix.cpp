#include "findings/facts/fix.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace fix_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_fix_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<FixFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
