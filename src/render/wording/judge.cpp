#include "findings/facts/judge.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace judge_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_judge_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<JudgeFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
