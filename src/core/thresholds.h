#pragma once

/// The numbers that several folders judge by. Each other threshold stands beside its user.
namespace whydiff::thresholds {

/// An operator is wrong when its error passes this many rounding budgets. Healthy unfused ones stay under 2.
constexpr double kWrongScore = 4;
/// An operator is ill-conditioned when it multiplies the relative error by this much. Ordinary layers stay under 4.
constexpr double kIllConditionedGain = 10;

}  // namespace whydiff::thresholds
