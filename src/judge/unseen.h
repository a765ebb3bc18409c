#pragma once

#include <optional>

#include "causes/replayed_side.h"

// What a replay that found no fault could not have seen.

namespace whydiff {

/// The largest relative error that rounding explains after so many operators.
double rounding_over(std::size_t operators, DType precision);

/// A difference beyond rounding that starts in operators which could not be replayed. `other` is the side that it is
/// held against where exact has no true value.
std::optional<Finding> find_unreplayed(const ReplayedSide& replayed, const Side& other);

/// The same for text dumps that are too rough to replay: an output that differs by more than printing and rounding.
std::optional<Finding> find_unreplayed(const Report& report, const Side& reference, const Side& target);

/// Operators for which ONNX Runtime stood in while no other runtime was there to judge it.
std::optional<Finding> find_self_judged(const Truth& truth, const Side& reference, const Side& target);

/// The same two for a twin, which its original's true values clear if its outputs are within rounding of them.
std::optional<Finding> find_unseen_in_twin(const Truth& original, const Truth& twin, const Side& reference,
                                           const Side& target, const std::vector<TensorRow>& rows);

/// A model that has f16 in some corner is emulated as declared, which leaves next to nothing narrow.
std::optional<Finding> find_unemulated(const Truth& truth, const Side& side);

/// Withdraws the findings that may come from made-up inputs, which make NaN in `tensor`, and says so.
void doubt_made_up_inputs(const Truth& truth, const std::string& tensor, std::vector<Finding>& findings);

}  // namespace whydiff
