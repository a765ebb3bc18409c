#pragma once

#include <cstdint>
#include <string_view>

namespace whydiff {

/// Numbered as the exit statuses are.
enum class Verdict : std::uint8_t { pass, fail, inconclusive };

enum class Cause : std::uint8_t {
  consistent,
  recovered_dip,
  input_mismatch,
  overflow,
  underflow,
  non_finite,
  wrong_operator,
  graph_rewrite,
  ill_conditioned,
  quantization,
  accumulated_rounding,
  divergence,
  nondeterministic,
  crash,
  hang,
  silent_exit,
  unmeasured,
  runtime_error,
  repaired,
  unrepairable,
  stale_output,
  swapped_output,
  corrupt_output,
  unwritten_output,
  request_limit,
  leak,
  driver_missing,
  driver_unloadable,
  driver_conflict,
  driver_error,
  no_device,
  duplicate_device,
  emulator,
  idle_driver,
  chaotic,
  wrong_result,
  fast_math,
  conversion,
  approximation,
  near_tie,
  cache_error,
};

enum class WrongSide : std::uint8_t { target, reference, both };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Cause cause);
std::string_view name_of(WrongSide side);
Verdict verdict_of(Cause cause);

}  // namespace whydiff
