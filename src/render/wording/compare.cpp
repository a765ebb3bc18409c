#include "findings/facts/compare.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace compare_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_compare_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<CompareFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
