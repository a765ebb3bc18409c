#pragma once

#include "ir/graph.h"

namespace whydiff {

/// The metadata key of a model whose f32 tensors are f32 on purpose, although its graph does not show that.
constexpr const char* kChosenTypesKey = "whydiff.chosen_types";

/// Whether the model has chosen what is narrow and what is f32: it does arithmetic on data in f16 or in `precision`, or
/// all its float inputs and outputs have such a type. A narrow input, weight or Cast alone is no such choice. A device
/// that stores f32 or integers makes no such distinction.
bool mixes_types(const Model& model, DType precision);

}  // namespace whydiff
