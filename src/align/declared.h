#pragma once

#include <optional>

#include "core/fact.h"
#include "formats/arrangement.h"
#include "ir/graph.h"

namespace whydiff {

/// What the user says about the file for a model's input.
struct InputHints {
  std::optional<Shape> shape;
  std::optional<formats::Layout> layout;
  std::optional<DType> dtype;
};

bool takes_shape(const ValueInfo& input, const Shape& shape);

/// The tensor with a type, and in the input's shape and layout if it can be put so; otherwise as it is. Notes what was
/// done. A flat file is taken to be in the model's own layout, unless the hints give another.
formats::Reader fit_to_input(const TensorEntry& entry, const ValueInfo& input, const InputHints& hints, Facts& notes);

}  // namespace whydiff
