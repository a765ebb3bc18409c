#pragma once

#include <optional>

#include "findings/facts/mechanism.h"

namespace whydiff {

/// The axis that holds colours, if one plainly does.
std::optional<std::size_t> colour_axis(const Shape& shape);

/// A slip in handing the reference's input over that gives the target's: a cast, a wrong type or wrong strides.
std::optional<MechanismFact> find_input_slip(const Tensor& reference, const Tensor& target);

}  // namespace whydiff
