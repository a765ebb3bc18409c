#include <cmath>

#include "exact/elementwise.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

template <double (*Function)(double)>
Outputs of_floats(const Call& call) {
  return map_floats(call, Function);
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

constexpr Operator kOperators[] = {
    {"Abs", absolute},
    {"Acos", of_floats<std::acos>},
    {"Acosh", of_floats<std::acosh>},
    {"Asin", of_floats<std::asin>},
    {"Asinh", of_floats<std::asinh>},
    {"Atan", of_floats<std::atan>},
    {"Atanh", of_floats<std::atanh>},
    {"Ceil", to_whole_number<std::ceil>},
    {"Cos", of_floats<std::cos>},
    {"Cosh", of_floats<std::cosh>},
    {"Erf", of_floats<std::erf>},
    {"Exp", of_floats<std::exp>},
    {"Floor", to_whole_number<std::floor>},
    {"Log", of_floats<std::log>},
    {"Neg", negate},
    {"Reciprocal", of_floats<reciprocal>},
    {"Round", to_whole_number<std::nearbyint>},
    {"Sign", sign},
    {"Sin", of_floats<std::sin>},
    {"Sinh", of_floats<std::sinh>},
    {"Sqrt", of_floats<std::sqrt>},
    {"Tan", of_floats<std::tan>},
    {"Tanh", of_floats<std::tanh>},
};

}  // namespace

Family unary_operators() { return kOperators; }

}  // namespace whydiff::exact
