#include "exact/elementwise.h"

#include <cmath>

#include "exact/operators/openvino/layers.h"
#include "exact/scalar.h"

namespace whydiff::exact::openvino {
namespace {

Outputs clamp(const Call& call) {
  require(call.has_attribute("min") && call.has_attribute("max"), "it needs min and max");
  const double least = call.float_attribute("min", 0);
  const double greatest = call.float_attribute("max", 0);
  const DType type = call.type(0);
  if (is_float(type)) {
    return map_floats(call, [low = as_declared(least, type), high = as_declared(greatest, type)](double x) {
      return clamped(x, low, high);
    });
  }
  Value y = call.input(0);
  if (fits(std::ceil(least), type)) y = larger_of(y, scalar_value(std::ceil(least), type));
  if (fits(std::floor(greatest), type)) y = smaller_of(y, scalar_value(std::floor(greatest), type));
  return y;
}

Outputs round_away_from_zero(const Call& call) {
  return map_floats(call, [type = call.type(0)](double x) { return std::round(as_declared(x, type)); });
}

Outputs hard_sigmoid(const Call& call) {
  return standard(call, "HardSigmoid", {call.input(0)}, {{"alpha", call.real(1)}, {"beta", call.real(2)}});
}

Outputs selu(const Call& call) {
  return standard(call, "Selu", {call.input(0)}, {{"alpha", call.real(1)}, {"gamma", call.real(2)}});
}

Outputs swish(const Call& call) {
  return map_floats(call, [beta = call.has(1) ? call.real(1) : 1](double x) { return x * sigmoid(beta * x); });
}

Outputs parametric_relu(const Call& call) {
  Value slope = call.input(1);
  if (call.rank(0) > 1 && call.shape(1) == Shape{call.shape(0)[1]})
    slope.tensor = slope.tensor.reshaped(followed_by(call.shape(1), Shape(call.rank(0) - 2, 1)));
  return standard(call, "PRelu", {call.input(0), slope});
}

Outputs is_finite(const Call& call) {
  return mapped(call.reals(0), [](double x) { return std::isfinite(x); }).as(DType::boolean);
}

Outputs not_equal(const Call& call) {
  return standard(call, "Not", {standard(call, "Equal", {call.input(0), call.input(1)})});
}

Outputs squared_difference(const Call& call) {
  const Value difference = standard(call, "Sub", {call.input(0), call.input(1)});
  return product_of(difference, difference);
}

Value floored_remainder(const Call& call) {
  if (!is_float(call.type(0))) return standard(call, "Mod", {call.input(0), call.input(1)});
  const auto remainder_of = [](double a, double b) {
    const double remainder = std::fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
  };
  return combined<double>(call.tensor(0), call.float_input(1).tensor, remainder_of).as(call.type(0));
}

Outputs floor_modulo(const Call& call) { return floored_remainder(call); }

/// Of integers. Any other division is ONNX's.
Outputs floor_divide(const Call& call) {
  return standard(call, "Div", {standard(call, "Sub", {call.input(0), floored_remainder(call)}), call.input(1)});
}

Outputs fake_quantize(const Call& call) {
  const auto steps = static_cast<double>(call.int_attribute("levels")) - 1;
  require(steps > 0, "it needs two levels or more");
  Shape shape = call.shape(0);
  for (Index i = 1; i < call.input_count(); ++i) shape = broadcast_shape(shape, call.shape(i));
  const auto spread = [&](Index input) { return Reals(broadcast_to(call.reals(input).tensor(), shape)); };
  const Reals x = spread(0);
  const Reals input_low = spread(1);
  const Reals input_high = spread(2);
  const Reals low = spread(3);
  const Reals high = spread(4);
  Reals y = Reals::uninitialized(shape);
  for (Index i = 0; i < y.size(); ++i) {
    const double level = std::nearbyint((x[i] - input_low[i]) / (input_high[i] - input_low[i]) * steps);
    y[i] = level / steps * (high[i] - low[i]) + low[i];
    if (x[i] <= std::min(input_low[i], input_high[i])) y[i] = low[i];
    if (x[i] > std::max(input_low[i], input_high[i])) y[i] = high[i];
  }
  return y.as(call.type(0));
}

constexpr Description with_settings(Kind kind) {
  return {.kind = kind, .properties = kAbsoluteError, .settings = InputSet::from(1)};
}

constexpr Operator kElementwiseLayers[] = {
    {"Clamp", clamp, {Kind::selection, kElementwise}, 1, "min max"},
    {"Divide", floor_divide, {Kind::arithmetic, kLimitedDomain}, 2},
    {"FakeQuantize", fake_quantize, {Kind::quantizer, kElementwise}, 5, "levels"},
    {"FloorMod", floor_modulo, {Kind::arithmetic, kSteps}, 2},
    {"HardSigmoid", hard_sigmoid, with_settings(Kind::arithmetic), 3},
    {"IsFinite", is_finite, {Kind::logic, kDiscardsNan}},
    {"NotEqual", not_equal, {Kind::comparison}, 2},
    {"PReLU", parametric_relu, {Kind::arithmetic}, 2},
    {"Round", round_away_from_zero, {Kind::comparison}},
    {"Selu", selu, with_settings(Kind::function), 3},
    {"SquaredDifference", squared_difference, {Kind::arithmetic, kCancels}, 2},
    {"Swish", swish, with_settings(Kind::function), 2},
};

}  // namespace

Family elementwise_layers() { return kElementwiseLayers; }

}  // namespace whydiff::exact::openvino
