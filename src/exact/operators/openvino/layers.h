#pragma once

// OpenVINO's layers that are no ONNX operator under another name. Most rearrange their inputs for one that is.

#include <string>

#include "exact/registry.h"
#include "exact/standard.h"

namespace whydiff::exact::openvino {

Family elementwise_layers();
Family movement_layers();
Family indexing_layers();
Family product_layers();
Family normalization_layers();
Family recurrent_layers();
Family pooling_layers();
Family interpolation_layers();
Family ranking_layers();

Value list_value(const Shape& numbers);
Value scalar_value(double number, DType type);
/// Positions or extents, in the type that an attribute names, by default i64.
Value as_indices(const Call& call, const Value& value, const std::string& type_attribute);

}  // namespace whydiff::exact::openvino
