#pragma once

#include <optional>
#include <string>

#include "core/fact.h"
#include "inputs/inputs.h"

namespace whydiff {

/// A PNG or JPEG file as the value of a model's input. `shape` is from `--shape`. Notes how it was prepared.
Tensor image_as_input(const std::string& path, const ValueInfo& input, const std::optional<Shape>& shape,
                      const Preprocessing& preprocessing, Facts& notes);

/// Throws if any preprocessing was asked for, since no input is an image.
void refuse_unused(const Preprocessing& preprocessing);

}  // namespace whydiff
