#include "exact/operators/microsoft/float_families.h"

#include <algorithm>

#include "exact/elementwise.h"

namespace whydiff::exact::microsoft {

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
