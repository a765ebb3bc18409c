#include "exact/operators/openvino/layers.h"

namespace whydiff::exact::openvino {

Value list_value(const Shape& numbers) {
  return Value(Tensor::from_integers(DType::i64, {std::ssize(numbers)}, numbers));
}

Value scalar_value(double number, DType type) {
  return Reals(Tensor::from_doubles(DType::f64, {}, std::vector{number})).as(type);
}

Value as_indices(const Call& call, const Value& value, const std::string& type_attribute) {
  return Value(converted(value.tensor, call.type_attribute(type_attribute, DType::i64)));
}

}  // namespace whydiff::exact::openvino
