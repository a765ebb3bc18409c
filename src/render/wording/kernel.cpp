#include "render/wording/families.h"
#include "render/wording/kernel/words.h"

namespace whydiff {

bool word_kernel_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<KernelFact>(fact, [&](const auto& kind) { kernel_facts::word(kind, finding, wording); });
}

}  // namespace whydiff
