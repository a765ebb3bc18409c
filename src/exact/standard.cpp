#include "exact/standard.h"

#include <algorithm>

#include "exact/registry.h"

namespace whydiff::exact {
namespace {

/// It has every operator that others are made of.
constexpr Index kOpsetOfParts = 23;

}  // namespace

Values run_part(const Call& call, Node part, const Values& inputs) {
  part.name = call.node().name;
  part.inputs.resize(inputs.size());
  return operator_for(part, kOpsetOfParts).run(Call(part, inputs, kOpsetOfParts, call.scope())).values;
}

std::vector<Value> standard_outputs(const Call& call, const std::string& op_type, const Values& inputs,
                                    Attributes attributes, std::size_t count) {
  // Places that the part leaves undefined are reported under the call's own outputs.
  Names outputs = call.node().outputs;
  outputs.resize(count);
  std::ranges::replace(outputs, std::string(), std::string("unused"));
  const Values results =
      run_part(call, {.op_type = op_type, .outputs = outputs, .attributes = std::move(attributes)}, inputs);
  std::vector<Value> values;
  values.reserve(count);
  for (std::size_t i = 0; i < count; ++i) values.push_back(results.at(i).value());
  return values;
}

Value standard(const Call& call, const std::string& op_type, const Values& inputs, Attributes attributes) {
  return standard_outputs(call, op_type, inputs, std::move(attributes), 1)[0];
}

Attributes attributes_among(const Call& call, std::initializer_list<std::string_view> names) {
  Attributes attributes = call.node().attributes;
  std::erase_if(attributes, [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  return attributes;
}

}  // namespace whydiff::exact
