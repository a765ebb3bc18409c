#include <cmath>

#include "exact/elementwise.h"
#include "exact/registry.h"
#include "exact/summation.h"

namespace whydiff::exact {
namespace {

using Unsigned = std::uint64_t;

/// Applies whichever function suits the inputs' type.
template <typename RealFunction>
Value binary(const Call& call, RealFunction on_reals, Index (*on_signed)(Index, Index), Index (*on_u64)(Index, Index)) {
  require_alike(call.input(0), call.input(1));
  const DType type = call.type(0);
  if (is_float(type)) return combined<double>(call.tensor(0), call.tensor(1), on_reals).as(type);
  return combined<Index>(call.tensor(0), call.tensor(1), type == DType::u64 ? on_u64 : on_signed).as(type);
}

Outputs subtract(const Call& call) { return binary(call, std::minus(), wrapping_subtract, wrapping_subtract); }

Index nonzero(Index divisor) {
  require(divisor != 0, "it divides an integer by zero");
  return divisor;
}

Index unsigned_quotient(Index a, Index b) { return static_cast<Index>(static_cast<Unsigned>(a) / nonzero(b)); }
Index unsigned_remainder(Index a, Index b) { return static_cast<Index>(static_cast<Unsigned>(a) % nonzero(b)); }
Index truncated_remainder(Index a, Index b) { return b == -1 ? 0 : a % nonzero(b); }

Index floored_remainder(Index a, Index b) {
  const Index remainder = truncated_remainder(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

Outputs divide(const Call& call) {
  const DType type = call.type(0);
  if (!is_float(type) && range_of(type).first < 0) {
    const Index least = range_of(type).first;
    require_alike(call.input(0), call.input(1));
    const auto quotient = [least](Index a, Index b) {
      require(a != least || b != -1, "dividing the least integer by -1 overflows");
      return a / nonzero(b);
    };
    return combined<Index>(call.tensor(0), call.tensor(1), quotient).as(type);
  }
  return binary(call, std::divides(), unsigned_quotient, unsigned_quotient);
}

Outputs modulo(const Call& call) {
  const bool truncating = call.flag("fmod");
  if (is_float(call.type(0)) && !truncating) throw Unsupported("Mod of floats with fmod=0 is undefined");
  return binary(
      call, [](double a, double b) { return std::fmod(a, b); }, truncating ? truncated_remainder : floored_remainder,
      unsigned_remainder);
}

Index integer_power(Index base, Index exponent) {
  if (exponent < 0 && base != 1 && base != -1) throw Unsupported("a negative power of an integer is undefined");
  Index power = 1;
  for (auto bits = static_cast<Unsigned>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) power = wrapping_multiply(power, base);
    base = wrapping_multiply(base, base);
  }
  return power;
}

Outputs power(const Call& call) {
  const DType type = call.type(0);
  if (!is_float(type) && !is_float(call.type(1)))
    return combined<Index>(call.tensor(0), call.tensor(1), integer_power).as(type);
  const Reals y = combined<double>(call.tensor(0), call.tensor(1),
                                   [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); });
  if (is_float(type)) return y.as(type);
  for (const double value : y) {
    if (std::abs(value) >= 0x1p53) throw Unsupported("a float power of an integer is inexact beyond 53 bits");
  }
  return truncated(y, type);
}

template <Value (*Combine)(const Value&, const Value&)>
Outputs of_two(const Call& call) {
  return Combine(call.input(0), call.input(1));
}

template <Value (*Combine)(const Value&, const Value&)>
Outputs of_all(const Call& call) {
  Value result = call.input(0);
  for (Index i = 1; i < call.input_count(); ++i) result = Combine(result, call.input(i));
  return result;
}

Value total_of(const Call& call) {
  Value exact = call.input(0);
  for (Index i = 1; i < call.input_count(); ++i) exact = sum_of(exact, call.input(i));
  if (is_exact(call.sums()) || !is_float(exact.type)) return exact;
  Reals y = Reals::zeros(exact.tensor.shape());
  RunningSums running(call.sums(), y.row(0, y.size()));
  for (Index i = 0; i < call.input_count(); ++i)
    running.add(Reals(broadcast_to(call.tensor(i), y.shape())).row(0, y.size()));
  running.finish();
  return y.as(exact.type);
}

Outputs sum(const Call& call) { return total_of(call); }

Outputs mean(const Call& call) {
  const DType type = call.float_input(0).type;
  const auto count = static_cast<double>(call.input_count());
  return mapped(Reals(total_of(call).tensor), [=](double x) { return x / count; }).as(type);
}

constexpr Operator kArithmeticOperators[] = {
    {"Add", of_two<sum_of>, {Kind::arithmetic, kKeepsIntegers | kCancels}, 2},
    {"Div", divide, {Kind::arithmetic, kLimitedDomain}, 2},
    {"Max", of_all<larger_of>, {Kind::selection, kElementwise}, kAnyNumber},
    {"Mean", mean, {.kind = Kind::arithmetic, .properties = kCancels, .terms = terms::each_input}, kAnyNumber},
    {"Min", of_all<smaller_of>, {Kind::selection, kElementwise}, kAnyNumber},
    {"Mod", modulo, {Kind::arithmetic, kSteps}, 2, "fmod:flag"},
    {"Mul", of_two<product_of>, {Kind::arithmetic, kKeepsIntegers | kScales}, 2},
    {"Pow", power, {.kind = Kind::function, .properties = kLimitedDomain, .settings = InputSet::from(1)}, 2},
    {"Sub", subtract, {Kind::arithmetic, kKeepsIntegers | kCancels}, 2},
    {"Sum", sum, {.kind = Kind::arithmetic, .properties = kCancels, .terms = terms::each_input}, kAnyNumber},
};

}  // namespace

Family arithmetic_operators() { return kArithmeticOperators; }

}  // namespace whydiff::exact
