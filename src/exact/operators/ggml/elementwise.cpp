#include "exact/elementwise.h"

#include <cmath>
#include <numbers>

#include "exact/operators/ggml/families.h"
#include "exact/scalar.h"

namespace whydiff::exact::ggml {
namespace {

using Function = double (*)(double);

double relu(double x) { return larger(x, 0); }
double silu(double x) { return x * sigmoid(x); }
double gelu_erf(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }
double gelu_quick(double x) { return x * sigmoid(1.702 * x); }
double gelu(double x) { return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)); }
double square(double x) { return x * x; }
double negative(double x) { return -x; }
double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }
double step(double x) { return x > 0 ? 1 : 0; }

template <Function kFunction>
Outputs of_each(const Call& call) {
  return map_floats(call, kFunction);
}

template <typename Operation>
Outputs of_pairs(const Call& call) {
  const Tensor& a = call.float_input(0).tensor;
  return combined<double>(a, repeated(call.float_input(1).tensor, a.shape()), Operation()).as(call.type(0));
}

Outputs scale(const Call& call) {
  const double factor = call.float_attribute("scale", 1);
  const double bias = call.float_attribute("bias", 0);
  return map_floats(call, [=](double x) { return x * factor + bias; });
}

Outputs clamp(const Call& call) {
  const double least = call.float_attribute("min", 0);
  const double greatest = call.float_attribute("max", 0);
  return map_floats(call, [=](double x) { return clamped(x, least, greatest); });
}

Outputs fill(const Call& call) {
  const double value = call.float_attribute("value", 0);
  return map_floats(call, [=](double /*former*/) { return value; });
}

/// Adds the row of the second input that the third names.
Outputs add_by_id(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 4);
  call.require_shape(2, {1, 1, shape[1], shape[2]});
  Shape rows = call.list(2);
  for (Index& row : rows) row = from_front(row, call.shape_of_rank(1, 4)[2], "expert");
  return sum_of(call.input(0), Value(taken(call.tensor(1), 2, rows).reshaped(shape), call.type(0)));
}

/// The gate and what it scales are two inputs, or the halves of one.
template <typename Gate>
Value gated(const Call& call, const Gate& gate) {
  const Tensor& first = call.float_input(0).tensor;
  if (call.has(1)) return combined<double>(first, call.float_input(1).tensor, gate).as(call.type(0));
  const Index half = call.shape_of_rank(0, 4)[3] / 2;
  const Index start = call.flag("swapped") ? half : 0;
  return combined<double>(sliced(first, 3, start, half), sliced(first, 3, half - start, half), gate).as(call.type(0));
}

template <Function kFunction>
Outputs gated_by(const Call& call) {
  return gated(call, [](double gate, double x) { return kFunction(gate) * x; });
}

Outputs clamped_swiglu(const Call& call) {
  const double alpha = call.float_attribute("alpha", 1);
  const double limit = call.float_attribute("limit", 0);
  return gated(call, [=](double gate, double x) {
    return smaller(gate, limit) * sigmoid(alpha * smaller(gate, limit)) * (clamped(x, -limit, limit) + 1);
  });
}

constexpr Description kCurve{Kind::function, kAbsoluteError};
/// The CPU backend looks these up in a table of f16 values.
constexpr Description kTabled{Kind::function, kAbsoluteError | kMayWorkInHalf};
constexpr Description kSum{Kind::arithmetic, kKeepsIntegers | kCancels};

constexpr Operator kElementwiseOperators[] = {
    {"ABS", of_each<std::fabs>, {Kind::selection, kElementwise}},
    {"ADD", of_pairs<std::plus<>>, kSum, 2},
    {"ADD1", of_pairs<std::plus<>>, kSum, 2},
    {"ADD_ID", add_by_id, {Kind::reduction, kCancels}, 3},
    {"CLAMP", clamp, {Kind::selection, kElementwise}, 1, "min max"},
    {"COS", of_each<std::cos>, {Kind::function, kAbsoluteError | kPeriodic}},
    {"DIV", of_pairs<std::divides<>>, {Kind::arithmetic, kLimitedDomain}, 2},
    {"EXP", of_each<std::exp>, {Kind::function}},
    {"FILL", fill, {Kind::selection, kDiscardsNan}, 1, "value"},
    {"GEGLU", gated_by<gelu>, kTabled, 2, "swapped:flag"},
    {"GEGLU_ERF", gated_by<gelu_erf>, kCurve, 2, "swapped:flag"},
    {"GEGLU_QUICK", gated_by<gelu_quick>, kTabled, 2, "swapped:flag"},
    {"GELU", of_each<gelu>, kTabled},
    {"GELU_ERF", of_each<gelu_erf>, kCurve},
    {"GELU_QUICK", of_each<gelu_quick>, kTabled},
    {"LOG", of_each<std::log>, {Kind::function, kAbsoluteError | kLimitedDomain}},
    {"MUL", of_pairs<std::multiplies<>>, {Kind::arithmetic, kKeepsIntegers | kScales}, 2},
    {"NEG", of_each<negative>, {Kind::selection, kElementwise}},
    {"REGLU", gated_by<relu>, {Kind::arithmetic}, 2, "swapped:flag"},
    {"RELU", of_each<relu>, {Kind::selection, kElementwise}},
    {"SCALE", scale, {Kind::arithmetic, kCancels}, 1, "scale:real bias:real"},
    {"SGN", of_each<sign>, {Kind::comparison, kElementwise}},
    {"SIGMOID", of_each<sigmoid>, kCurve},
    {"SILU", of_each<silu>, kCurve},
    {"SIN", of_each<std::sin>, {Kind::function, kAbsoluteError | kPeriodic}},
    {"SOFTPLUS", of_each<softplus>, kCurve},
    {"SQR", of_each<square>, {Kind::arithmetic}},
    {"SQRT", of_each<std::sqrt>, {Kind::arithmetic, kLimitedDomain}},
    {"STEP", of_each<step>, {Kind::comparison, kElementwise}},
    {"SUB", of_pairs<std::minus<>>, kSum, 2},
    {"SWIGLU", gated_by<silu>, kCurve, 2, "swapped:flag"},
    {"SWIGLU_OAI", clamped_swiglu, kCurve, 2, "swapped:flag alpha:real limit"},
    {"TANH", of_each<std::tanh>, kCurve},
};

}  // namespace

Family elementwise_operators() { return kElementwiseOperators; }

}  // namespace whydiff::exact::ggml
