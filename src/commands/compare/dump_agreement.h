#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "findings/options.h"
#include "trace/truth.h"

// How well a dump bears out a guess about its input or its layout.
namespace whydiff {

/// Nothing unless both have the tensor, in one shape.
std::optional<bool> agree(const Recording& a, const Recording& b, const std::string& name, const Options& options);

/// How many of the first `most` computed tensors that both have agree.
std::size_t agreeing(const Truth& truth, const Recording& a, const Recording& b, std::size_t most,
                     const Options& options);

/// One refusal outweighs any number of differences, which a single fault can cause.
struct Unexplained {
  /// Nodes that cannot run on what they read.
  std::int64_t refusals = 0;
  /// Dumped tensors that differ from their true values.
  std::int64_t differences = 0;

  auto operator<=>(const Unexplained&) const = default;
};

Unexplained count_unexplained(const Truth& truth, const Recording& dump, const Options& options);

}  // namespace whydiff
