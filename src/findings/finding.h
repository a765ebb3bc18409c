#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/cause.h"
#include "core/fact.h"
#include "core/statistics.h"
#include "core/text.h"

namespace whydiff {

/// What a pass would need, and was not seen. The report names it as the evidence `missing`.
enum class Gap : std::uint8_t {
  /// The named device or provider ran none of the work.
  device,
  /// The work was not done in the precision that was asked for.
  precision,
  /// Tensors that decide are absent, unpaired or unreadable.
  tensors,
  /// Nothing says whether a ruined tensor is an output.
  outputs,
  /// A difference beyond rounding was not replayed.
  replay,
  /// No steady and independent answer to hold the target against.
  reference,
  /// The inputs cannot show what was asked.
  inputs,
  /// The run was too short, or the experiment that would settle it was not possible.
  experiment,
};

std::string_view name_of(Gap gap);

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
  /// A few of the wrong values.
  std::vector<Difference> examples;
  /// Of `kernel`: the items that it is about.
  std::vector<std::int64_t> items;
  /// Of `soak`: the first bad request, from 1.
  std::optional<std::int64_t> request;
  /// What was seen, the main thing first.
  Facts facts;
  /// Of `unmeasured`.
  std::optional<Gap> gap;
  /// Of `generate`: the first step at which it shows. The prompt's is 0.
  std::optional<std::int64_t> step;
};

}  // namespace whydiff
