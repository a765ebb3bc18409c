#include <algorithm>
#include <cmath>
#include <numbers>

#include "exact/elementwise.h"
#include "exact/open.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

Outputs relu(const Call& call) {
  if (is_float(call.type(0))) return map_floats(call, [](double x) { return x <= 0 ? 0 : x; });
  return larger_of(call.input(0), Value(Tensor(call.type(0), {})));
}

Outputs leaky_relu(const Call& call) {
  const double alpha = call.float_attribute("alpha", 0.01F);
  return map_floats(call, [=](double x) { return x < 0 ? alpha * x : x; });
}

Outputs parametric_relu(const Call& call) {
  call.supported_from(7);
  const Tensor slope = broadcast_to(call.float_input(1).tensor, call.shape(0));
  return combined<double>(call.float_input(0).tensor, slope, [](double x, double a) { return x < 0 ? a * x : x; })
      .as(call.type(0));
}

Outputs thresholded_relu(const Call& call) {
  const double alpha = call.float_attribute("alpha", 1);
  return map_floats(call, [=](double x) { return x > alpha ? x : 0; });
}

Outputs elu(const Call& call) {
  const double alpha = call.float_attribute("alpha", 1);
  return map_floats(call, [=](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

Outputs celu(const Call& call) {
  const double alpha = call.float_attribute("alpha", 1);
  return map_floats(call, [=](double x) { return larger(x, 0) + smaller(alpha * std::expm1(x / alpha), 0); });
}

Outputs selu(const Call& call) {
  call.supported_from(6);
  const double alpha = call.float_attribute("alpha", 1.67326319217681884765625F);
  const double gamma = call.float_attribute("gamma", 1.05070102214813232421875F);
  return map_floats(call, [=](double x) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); });
}

/// x times the curve at argument(x).
template <typename Argument>
Value gated(const Call& call, Curve curve, double gain, const Argument& argument) {
  const auto gate_block = [&](std::span<double> values) {
    double gates[kBlock];
    for (std::size_t i = 0; i < values.size(); ++i) gates[i] = argument(values[i]);
    curve({gates, values.size()});
    for (std::size_t i = 0; i < values.size(); ++i) values[i] *= gates[i] * gain;
  };
  return mapped_in_blocks(call.float_input(0).tensor, gate_block).as(call.type(0));
}

Outputs gelu(const Call& call) {
  // Written with erfc and sigmoid, since 1 + erf(x) and 1 + tanh(x) cancel for negative x.
  if (call.choice("approximate", {"none", "tanh"}) == "none")
    return gated(call, curves().erfc, 0.5, [](double x) { return -x / std::numbers::sqrt2; });
  const double factor = 2 * std::sqrt(2 / std::numbers::pi);
  return gated(call, curves().sigmoid, 1, [=](double x) { return factor * (x + 0.044715 * x * x * x); });
}

Outputs hard_sigmoid(const Call& call) {
  const double alpha = call.float_attribute("alpha", 0.2F);
  const double beta = call.float_attribute("beta", 0.5F);
  return map_floats(call, [=](double x) { return clamped(alpha * x + beta, 0, 1); });
}

Outputs hard_swish(const Call& call) {
  return map_floats(call, [](double x) { return x * clamped(x / 6 + 0.5, 0, 1); });
}

Outputs swish(const Call& call) {
  const double alpha = call.float_attribute("alpha", 1);
  return gated(call, curves().sigmoid, 1, [=](double x) { return alpha * x; });
}

Outputs mish(const Call& call) {
  return map_floats(call, [](double x) { return x * std::tanh(softplus(x)); });
}

Outputs shrink(const Call& call) {
  const double bias = call.float_attribute("bias", 0);
  const double threshold = call.float_attribute("lambd", 0.5F);
  return map_floats(call, [=](double x) {
    if (x < -threshold) return x + bias;
    return x > threshold ? x - bias : 0;
  });
}

bool holds(const Value& value, double wanted) {
  if (!is_float(value.type)) return false;
  const Reals elements(value.tensor);
  return std::find(elements.begin(), elements.end(), wanted) != elements.end();
}

Outputs clip(const Call& call) {
  if (call.has_attribute("min") || call.has_attribute("max") || call.opset() < 11) {
    const double least = call.float_attribute("min", std::numeric_limits<float>::lowest());
    const double greatest = call.float_attribute("max", std::numeric_limits<float>::max());
    return map_floats(call, [=](double x) { return clamped(x, least, greatest); });
  }
  const auto bound = [&](Index position) { return Value(call.tensor(position).reshaped({}), call.type(position)); };
  Value y = call.input(0);
  if (call.has(1)) y = larger_of(y, bound(1));
  if (call.has(2)) y = smaller_of(y, bound(2));
  // The text has the type's ends for the bounds that are left out. The operator's function has none.
  if (((call.has(1) || !holds(y, -kInf)) && (call.has(2) || !holds(y, kInf))) ||
      open_answer(call, {"Inf in a Clip with no bound on that side", {"Inf", "the largest finite number"}}) == 0) {
    return y;
  }
  const double end = format_of(y.type).largest;
  return mapped(Reals(y.tensor),
                [&](double x) { return clamped(x, call.has(1) ? -kInf : -end, call.has(2) ? kInf : end); })
      .as(y.type);
}

Outputs dropout(const Call& call) {
  call.supported_from(7);
  const bool training = call.has(2) && call.integer(2) != 0;
  if (training && (!call.has(1) || call.real(1) != 0)) throw Unsupported("Dropout in training mode is random");
  // Before opset 12, the mask outside training is not specified. Old models name it and never read it.
  if (!call.wants(1) || call.opset() < 12) return Values{call.input(0), std::nullopt};
  return {call.input(0), Value(broadcast_to(Tensor::from_integers(DType::boolean, {}, Shape{1}), call.shape(0)))};
}

/// exact declines training mode, which the third input asks for.
void with_dropout_mode(const Node& node, Description& description) {
  if (node.inputs.size() > 2) description.properties |= kMayDraw;
}

constexpr Operator kActivationOperators[] = {
    {"Celu", celu, {.kind = Kind::function, .properties = kAbsoluteError, .f16_since = kNoOpset}, 1, "alpha:real"},
    {"Clip", clip, {Kind::selection, kElementwise}, 3, "min max"},
    {"Dropout",
     dropout,
     {.kind = Kind::move, .settings = InputSet::from(1), .own_types = InputSet::from(1), .amend = with_dropout_mode},
     3,
     "ratio seed"},
    {"Elu", elu, {Kind::function, kAbsoluteError}, 1, "alpha:real"},
    {"Gelu", gelu, {Kind::function, kAbsoluteError}, 1, "approximate:none|tanh"},
    {"HardSigmoid", hard_sigmoid, {Kind::arithmetic, kAbsoluteError}, 1, "alpha:real beta:real"},
    {"HardSwish", hard_swish, {Kind::arithmetic}},
    {"LeakyRelu", leaky_relu, {Kind::arithmetic}, 1, "alpha:real"},
    {"Mish", mish, {Kind::function, kAbsoluteError}},
    {"PRelu", parametric_relu, {Kind::arithmetic}, 2},
    {"Relu", relu, {Kind::selection, kElementwise}},
    {"Selu", selu, {Kind::function, kAbsoluteError}, 1, "alpha:real gamma:real"},
    {"Shrink", shrink, {Kind::arithmetic, kSteps}, 1, "bias:real lambd"},
    {"Sigmoid", along_curve<&Curves::sigmoid>, {Kind::function, kAbsoluteError}},
    {"Softplus",
     [](const Call& call) -> Outputs { return map_floats(call, softplus); },
     {Kind::function, kAbsoluteError}},
    {"Softsign", [](const Call& call) -> Outputs { return map_floats(call, softsign); }, {Kind::arithmetic}},
    {"Swish", swish, {Kind::function, kAbsoluteError}, 1, "alpha:real"},
    {"ThresholdedRelu", thresholded_relu, {Kind::selection, kElementwise | kSteps}, 1, "alpha:real"},
};

}  // namespace

Family activation_operators() { return kActivationOperators; }

}  // namespace whydiff::exact
