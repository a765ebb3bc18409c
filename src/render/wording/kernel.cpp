#include "findings/facts/kernel.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace kernel_facts;

void word(const Placeholder& /*fact*/, const Finding& /*finding*/, Wording& /*wording*/) {}

}  // namespace

bool word_kernel_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<KernelFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
