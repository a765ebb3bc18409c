#include "core/cause.h"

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
    case Cause::approximation: return "approximation";
    case Cause::quantization: return "quantization";
    case Cause::accumulated_rounding: return "accumulated-rounding";
    case Cause::divergence: return "divergence";
    case Cause::nondeterministic: return "nondeterministic";
    case Cause::crash: return "crash";
    case Cause::hang: return "hang";
    case Cause::silent_exit: return "silent-exit";
    case Cause::runtime_error: return "runtime-error";
    case Cause::repaired: return "repaired";
    case Cause::unrepairable: return "unrepairable";
    case Cause::stale_output: return "stale-output";
    case Cause::swapped_output: return "swapped-output";
    case Cause::corrupt_output: return "corrupt-output";
    case Cause::unwritten_output: return "unwritten-output";
    case Cause::request_limit: return "request-limit";
    case Cause::leak: return "leak";
    case Cause::driver_missing: return "driver-missing";
    case Cause::driver_unloadable: return "driver-unloadable";
    case Cause::driver_conflict: return "driver-conflict";
    case Cause::driver_error: return "driver-error";
    case Cause::no_device: return "no-device";
    case Cause::duplicate_device: return "duplicate-device";
    case Cause::emulator: return "emulator";
    case Cause::idle_driver: return "idle-driver";
    case Cause::chaotic: return "chaotic";
    case Cause::wrong_result: return "wrong-result";
    case Cause::fast_math: return "fast-math";
    case Cause::conversion: return "conversion";
    case Cause::near_tie: return "near-tie";
    case Cause::cache_error: return "cache-error";
    case Cause::unmeasured: break;
  }
  return "unmeasured";
}

Verdict verdict_of(Cause cause) {
  switch (cause) {
    case Cause::consistent:
    case Cause::recovered_dip:
    case Cause::repaired:
    case Cause::duplicate_device:
    case Cause::emulator:
    case Cause::idle_driver:
    case Cause::near_tie:
    case Cause::chaotic: return Verdict::pass;
    case Cause::unmeasured: return Verdict::inconclusive;
    default: return Verdict::fail;
  }
}

}  // namespace whydiff
