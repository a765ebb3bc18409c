#include <fmt/core.h>

#include "render/wording/families.h"
#include "runtime/facts.h"

namespace whydiff {
namespace {

using namespace runtime_facts;

void word(const ClampedConstants& fact, const Finding& /*finding*/, Wording& wording) {
  const std::string others = fact.tensors.size() > 1 ? fmt::format(", and {} more", fact.tensors.size() - 1) : "";
  wording.summary = fmt::format(
      "{} assumed that the toolchain clamps constants to ±{:g}, where {} ends, as most do. That changed \"{}\", which "
      "reaches {:.3g}{}. "
      "For a toolchain that lets them overflow, add constants=overflow to the SPEC.",
      fact.spec, format_of(fact.type).largest, name_of(fact.type), fact.tensors.at(0), fact.peak, others);
}

}  // namespace

bool word_runtime_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<RuntimeFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
