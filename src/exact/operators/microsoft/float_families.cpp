#include "exact/operators/microsoft/float_families.h"

#include <algorithm>

#include "exact/elementwise.h"
#include "exact/operators/microsoft/step.h"

namespace whydiff::exact::microsoft {
namespace {

/// It has every operator that the fused ones are made of.
constexpr Index kOpsetOfSteps = 23;

}  // namespace

Values run_step(const Call& call, Node step, const Values& inputs) {
  step.name = call.node().name;
  step.inputs.resize(inputs.size());
  return operator_for(step, kOpsetOfSteps).run(Call(step, inputs, kOpsetOfSteps, call.scope())).values;
}

Value standard(const Call& call, const std::string& op_type, const Values& inputs, Attributes attributes) {
  Node step{.op_type = op_type, .outputs = {"result"}, .attributes = std::move(attributes)};
  return run_step(call, std::move(step), inputs).at(0).value();
}

Attributes attributes_among(const Call& call, std::initializer_list<std::string_view> names) {
  Attributes attributes = call.node().attributes;
  std::erase_if(attributes, [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  return attributes;
}

std::optional<Value> optional_input(const Call& call, Index position) {
  return call.has(position) ? std::optional(call.input(position)) : std::nullopt;
}

Value plus_bias(const Call& call, const Value& x, Index position) {
  if (!call.has(position)) return x;
  require(!x.tensor.shape().empty(), "a bias needs an axis to lie along");
  call.require_shape(position, {x.tensor.shape().back()});
  return sum_of(x, call.float_input(position));
}

double extent(const terms::Use& use, std::size_t input, Index axis) {
  if (input >= use.inputs.size()) return 1;
  const Shape& shape = use.inputs[input].shape();
  if (axis < 0) axis += std::ssize(shape);
  return axis >= 0 && axis < std::ssize(shape) ? std::max<Index>(shape[axis], 1) : 1;
}

double count_in(const terms::Use& use, const std::string& attribute) {
  return std::max<Index>(use.node.get<Index>(attribute, 1), 1);
}

}  // namespace whydiff::exact::microsoft
