#pragma once

// OpenVINO's layers that are no ONNX operator under another name. Most rearrange their inputs for one that is.

#include <map>
#include <string>

#include "exact/registry.h"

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

using Attributes = std::map<std::string, Attribute>;

/// Runs one of ONNX's operators as a part of the layer, where no hook sees its inputs or outputs.
std::vector<Value> onnx_outputs(const Call& call, const std::string& op_type, const Values& inputs,
                                Attributes attributes, std::size_t count);
Value onnx_result(const Call& call, const std::string& op_type, const Values& inputs, Attributes attributes = {});

/// Those of these attributes that the node has.
Attributes attributes_among(const Call& call, std::initializer_list<const char*> names);

Value list_value(const Shape& numbers);
Value scalar_value(double number, DType type);
/// Positions or extents, in the type that an attribute names, by default i64.
Value as_indices(const Call& call, const Value& value, const std::string& type_attribute);

}  // namespace whydiff::exact::openvino
