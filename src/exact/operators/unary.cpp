#include <cmath>

#include "exact/elementwise.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

template <double (*Function)(double)>
Outputs of_floats(const Call& call) {
  return map_floats(call, [](double x) { return Function(x); });
}

template <double (*Function)(double)>
Outputs to_whole_number(const Call& call) {
  const DType type = call.type(0);
  return map_floats(call, [type](double x) { return Function(as_declared(x, type)); });
}

Outputs absolute(const Call& call) {
  if (is_float(call.type(0))) return map_floats(call, [](double x) { return std::abs(x); });
  if (call.type(0) == DType::u64) return call.input(0);
  return map_integers(call, [](Index x) { return x < 0 ? wrapping_subtract(0, x) : x; });
}

Outputs negate(const Call& call) {
  if (is_float(call.type(0))) return map_floats(call, [](double x) { return -x; });
  return map_integers(call, [](Index x) { return wrapping_subtract(0, x); });
}

Outputs sign(const Call& call) {
  // Widening any integer keeps its sign.
  const auto sign_of = [](double x) { return std::isnan(x) ? x : static_cast<double>(int{x > 0} - int{x < 0}); };
  return mapped(Reals(call.tensor(0)), sign_of).as(call.type(0));
}

double reciprocal(double x) { return 1 / x; }

constexpr Operator kUnaryOperators[] = {
    {"Abs", absolute, {Kind::selection, kElementwise}},
    {"Acos", of_floats<std::acos>, {Kind::function, kAbsoluteError | kLimitedDomain}},
    {"Acosh", of_floats<std::acosh>, {Kind::function, kAbsoluteError | kLimitedDomain}},
    {"Asin", of_floats<std::asin>, {Kind::function, kLimitedDomain}},
    {"Asinh", of_floats<std::asinh>, {Kind::function, kAbsoluteError}},
    {"Atan", of_floats<std::atan>, {Kind::function}},
    {"Atanh", of_floats<std::atanh>, {Kind::function, kAbsoluteError | kLimitedDomain}},
    {"Ceil", to_whole_number<std::ceil>, {Kind::comparison}},
    {"Cos", of_floats<std::cos>, {Kind::function, kAbsoluteError | kPeriodic}},
    {"Cosh", of_floats<std::cosh>, {Kind::function}},
    {"Erf", along_curve<&Curves::erf>, {Kind::function, kAbsoluteError}},
    {"Exp", along_curve<&Curves::exp>, {Kind::function}},
    {"Floor", to_whole_number<std::floor>, {Kind::comparison}},
    {"Log", of_floats<std::log>, {Kind::function, kAbsoluteError | kLimitedDomain}},
    {"Neg", negate, {Kind::selection, kElementwise}},
    {"Reciprocal", of_floats<reciprocal>, {Kind::arithmetic, kLimitedDomain}},
    {"Round", to_whole_number<std::nearbyint>, {Kind::comparison}},
    {"Sign", sign, {Kind::comparison}},
    {"Sin", of_floats<std::sin>, {Kind::function, kAbsoluteError | kPeriodic}},
    {"Sinh", of_floats<std::sinh>, {Kind::function, kAbsoluteError}},
    {"Sqrt", of_floats<std::sqrt>, {Kind::arithmetic, kLimitedDomain}},
    {"Tan", of_floats<std::tan>, {Kind::function, kPeriodic}},
    {"Tanh", along_curve<&Curves::tanh>, {Kind::function, kAbsoluteError}},
};

}  // namespace

Family unary_operators() { return kUnaryOperators; }

}  // namespace whydiff::exact
