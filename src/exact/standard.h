#pragma once

// Fused operators and imported layers are made of ONNX's own. No hook sees the inputs or outputs of those parts.

#include <map>
#include <string>

#include "exact/call.h"

namespace whydiff::exact {

using Attributes = std::map<std::string, Attribute>;

/// Every result of a node of any domain, as a part of the call's.
Values run_part(const Call& call, Node part, const Values& inputs);
/// The first `count` results of one of ONNX's operators.
std::vector<Value> standard_outputs(const Call& call, const std::string& op_type, const Values& inputs,
                                    Attributes attributes, std::size_t count);
/// The first.
Value standard(const Call& call, const std::string& op_type, const Values& inputs, Attributes attributes = {});
/// Those of the call's attributes that have one of these names.
Attributes attributes_among(const Call& call, std::initializer_list<std::string_view> names);

}  // namespace whydiff::exact
