#pragma once

#include <optional>
#include <span>

#include "replay/expectation.h"
#include "replay/facts.h"

// Rounding errors are unrelated to the result, and faults are not. So a fault shows by its shape, even when it is
// smaller than the budget.

namespace whydiff {

/// A bias with this share of the squared error leaves little but plain rounding.
constexpr double kAllBias = 0.8;

/// In f32 the size of the error shows all that matters. After a threshold, chance decides too much.
bool has_shape_test(const Expectation& expectation);
/// Only for a step that has that test. `errors` is NaN for the values whose range explains their error.
std::optional<Bias> find_bias(const Expectation& expectation, std::span<const double> errors);

/// About the smallest gain that a step could have without passing, by size or by shape. Nothing if it has no scale.
std::optional<double> least_gain_seen(const Expectation& expectation);

}  // namespace whydiff
