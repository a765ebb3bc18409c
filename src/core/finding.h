#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/statistics.h"
#include "core/text.h"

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
};

enum class WrongSide : std::uint8_t { target, reference, both };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Cause cause);
std::string_view name_of(WrongSide side);
Verdict verdict_of(Cause cause);

struct Fact;
/// Named facts for scripts, in the order given.
using Evidence = std::vector<Fact>;

struct Fact {
  std::string key;
  std::variant<bool, std::int64_t, double, std::string, Names, Shape, std::vector<Evidence>> value;
};

struct Finding {
  Cause cause = Cause::consistent;
  /// The node where the fault starts, or each node of a fused group.
  Names nodes;
  std::string tensor;
  std::optional<std::int64_t> index;
  /// Optimiser passes whose removal cures it.
  Names passes;
  std::optional<WrongSide> wrong_side;
  /// Set only if an experiment was run to see whether this explains the outputs.
  std::optional<bool> confirmed;
  /// One sentence.
  std::string summary;
  /// A few of the wrong values.
  std::vector<Difference> examples;
  /// Further sentences, each backed by something measured.
  Names details;
  Evidence evidence;
  std::string advice;
  /// Of `kernel`: the items that it is about.
  std::vector<std::int64_t> items;
  /// Of `soak`: the first bad request, from 1.
  std::optional<std::int64_t> request;
};

}  // namespace whydiff
