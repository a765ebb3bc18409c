#include "align/facts.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace align_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_align_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<AlignFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
