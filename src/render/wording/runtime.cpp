#include "render/wording/families.h"
#include "runtime/facts.h"

namespace whydiff {
namespace {

using namespace runtime_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_runtime_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<RuntimeFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
