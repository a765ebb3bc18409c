#include "findings/facts/cause.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace cause_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_cause_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<CauseFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
