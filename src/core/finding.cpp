#include "core/finding.h"

#include <array>

namespace whydiff {

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames{"pass", "fail", "inconclusive"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string_view name_of(WrongSide side) {
  constexpr std::array<std::string_view, 3> kNames{"target", "reference", "both"};
  return kNames.at(static_cast<std::size_t>(side));
}

std::string_view name_of(Cause cause) {
  switch (cause) {
    case Cause::consistent: return "consistent";
    case Cause::recovered_dip: return "recovered-dip";
    case Cause::input_mismatch: return "input-mismatch";
    case Cause::overflow: return "overflow";
    case Cause::underflow: return "underflow";
    case Cause::non_finite: return "non-finite";
    case Cause::wrong_operator: return "wrong-operator";
    case Cause::graph_rewrite: return "graph-rewrite";
    case Cause::ill_conditioned: return "ill-conditioned";
    case Cause::quantization: return "quantization";
    case Cause::accumulated_rounding: return "accumulated-rounding";
    case Cause::divergence: return "divergence";
    case Cause::nondeterministic: return "nondeterministic";
    case Cause::crash: return "crash";
    case Cause::hang: return "hang";
    case Cause::silent_exit: return "silent-exit";
    case Cause::unmeasured: break;
  }
  return "unmeasured";
}

Verdict verdict_of(Cause cause) {
  if (cause == Cause::consistent || cause == Cause::recovered_dip) return Verdict::pass;
  return cause == Cause::unmeasured ? Verdict::inconclusive : Verdict::fail;
}

}  // namespace whydiff
