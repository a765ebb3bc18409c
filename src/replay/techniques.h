#pragma once

#include <optional>
#include <set>
#include <vector>

#include "replay/check.h"

// A kernel need not compute as the specification is written. Each technique that real devices use leaves a trace of
// its own in the error, and excuses only that.

namespace whydiff {

/// What a side's other steps have shown.
struct Techniques {
  /// The sides of the tiles in which it convolves. An image of one tile cannot show that by itself.
  std::set<std::int64_t> tiles;
  /// The tensors whose steps need a technique that like steps do without.
  NameSet refused;
};

/// The step's check as the work of a technique. Nothing unless that is healthy.
std::optional<Check> check_by_technique(Truth& truth, const Failure& failure, const Techniques& known);

/// A device has one kernel for each function. These are the tensors that alone need a rough one, beside a fine one.
NameSet lone_approximations(const Truth& truth, const std::vector<Check>& checks);

}  // namespace whydiff
