// Operators that make a tensor from attributes or a few numbers.

#include <algorithm>
#include <array>
#include <cmath>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

Outputs constant(const Call& call) {
  if (call.has_attribute("value_int"))
    return Value(Tensor::from_integers(DType::i64, {}, Shape{call.int_attribute("value_int")}));
  if (call.has_attribute("value_ints")) {
    const Shape& values = call.ints_attribute("value_ints");
    return Value(Tensor::from_integers(DType::i64, {std::ssize(values)}, values));
  }
  if (call.has_attribute("value_float")) {
    return Value(Tensor::from_doubles(DType::f32, {}, std::vector{call.float_attribute("value_float", 0)}));
  }
  if (call.has_attribute("value_floats")) {
    const std::vector<double> values = call.floats_attribute("value_floats");
    return Value(Tensor::from_doubles(DType::f32, {std::ssize(values)}, values));
  }
  return Value(call.tensor_attribute(call.has_attribute("sparse_value") ? "sparse_value" : "value"));
}

Outputs constant_of_shape(const Call& call) {
  const Tensor value =
      call.has_attribute("value") ? call.tensor_attribute("value").reshaped({}) : Tensor(DType::f32, {});
  return Value(broadcast_to(value, call.list(0)));
}

Outputs eye_like(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 2);
  const Index diagonal = call.int_attribute("k", 0);
  Integers y = Integers::uninitialized(shape);
  for (Index i = 0; i < y.size(); ++i) y[i] = i % shape[1] - i / shape[1] == diagonal ? 1 : 0;
  return y.as(call.type_attribute("dtype", call.type(0)));
}

Value integer_range(const Call& call) {
  const Index start = call.integer(0);
  const Index limit = call.integer(1);
  const Index delta = call.integer(2);
  require(delta != 0, "delta cannot be 0");
  std::uint64_t count = 0;
  if (delta > 0 ? start < limit : start > limit) {
    const std::uint64_t distance = delta > 0 ? wrapping_subtract(limit, start) : wrapping_subtract(start, limit);
    const std::uint64_t step = delta > 0 ? delta : wrapping_subtract(0, delta);
    count = (distance - 1) / step + 1;
  }
  Integers y = Integers::uninitialized({static_cast<Index>(std::min<std::uint64_t>(count, INT64_MAX))});
  for (Index i = 0; i < y.size(); ++i) y[i] = wrapping_add(start, wrapping_multiply(i, delta));
  return y.as(call.type(0));
}

Outputs range(const Call& call) {
  const DType type = call.type(0);
  if (!is_float(type)) return integer_range(call);
  const double start = as_declared(call.real(0), type);
  const double limit = as_declared(call.real(1), type);
  const double delta = as_declared(call.real(2), type);
  require(delta != 0, "delta cannot be 0");
  const auto held = [=](double value) { return type == DType::f64 ? value : round_to(DType::f32, value); };
  std::array counts{held(limit - start) / delta, held(held(limit - start) / delta), (limit - start) / delta};
  for (double& each : counts) each = std::max(std::ceil(each), 0.0);
  const double count = counts[0] == counts[1] && counts[0] == counts[2]
                           ? counts[0]
                           : counts[open_answer(call, {"the length of a Range that ends within rounding of its limit",
                                                       {"by subtracting in f32", "by dividing in f32 too", "exact"}})];
  require(count < 0x1p56, "the range has no end");
  Reals y = Reals::uninitialized({static_cast<Index>(count)});
  const double first = call.real(0);
  const double step = call.real(2);
  for (Index i = 0; i < y.size(); ++i) y[i] = first + static_cast<double>(i) * step;
  return y.as(type);
}

constexpr Operator kGeneratorOperators[] = {
    {"Constant", constant, {Kind::constant}, 0, "value sparse_value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, {Kind::fill}, 1, "value"},
    {"EyeLike", eye_like, {Kind::selection}, 1, "dtype k"},
    {"Range",
     range,
     {.kind = Kind::generator,
      .properties = kRoundsCoordinates | kCounts,
      .settings = kAllInputs,
      .terms = terms::result_coordinates,
      .f16_since = kNoOpset},
     3,
     "stash_type"},
};

}  // namespace

Family generator_operators() { return kGeneratorOperators; }

}  // namespace whydiff::exact
