// Comparisons, boolean and bitwise operators, and Where.

#include <cmath>

#include "exact/elementwise.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// One bit for each way in which two values can be ordered. With a NaN they are in none.
enum Order : std::uint8_t { kLess = 1, kEqual = 2, kGreater = 4 };

template <typename T>
int order_of(T a, T b) {
  return (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
}

Value compared(const Call& call, int wanted) {
  require_alike(call.input(0), call.input(1));
  if (is_float(call.type(0))) {
    const auto holds = [wanted](double a, double b) { return order_of(a, b) & wanted; };
    return combined<double>(call.tensor(0), call.tensor(1), holds).as(DType::boolean);
  }
  const auto holds = [wanted, flip = order_flip(call.type(0))](Index a, Index b) {
    return order_of(a ^ flip, b ^ flip) & wanted;
  };
  return combined<Index>(call.tensor(0), call.tensor(1), holds).as(DType::boolean);
}

template <int Wanted>
Outputs compare(const Call& call) {
  return compared(call, Wanted);
}

Value of_bits(const Call& call, const std::function<Index(Index, Index)>& function) {
  require_alike(call.input(0), call.input(1));
  return combined<Index>(call.integers(0).tensor(), call.integers(1).tensor(), function).as(call.type(0));
}

Outputs both(const Call& call) { return of_bits(call, std::bit_and()); }
Outputs either(const Call& call) { return of_bits(call, std::bit_or()); }
Outputs exactly_one(const Call& call) { return of_bits(call, std::bit_xor()); }

Outputs logical_not(const Call& call) {
  return map_integers(call, [](Index x) -> Index { return x == 0 ? 1 : 0; });
}

Outputs bitwise_not(const Call& call) {
  return map_integers(call, [](Index x) { return ~x; });
}

Outputs bit_shift(const Call& call) {
  require(call.has_attribute("direction"), "attribute direction is missing");
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  if (range_of(call.type(0)).first < 0) throw Unsupported("BitShift is implemented for unsigned integers only");
  const auto width = static_cast<Index>(8 * size_of(call.type(0)));
  return of_bits(call, [=](Index x, Index distance) {
    if (distance < 0 || distance >= width) throw Error("cannot shift {} bits by {}", width, distance);
    const auto bits = static_cast<std::uint64_t>(x);
    return static_cast<Index>(left ? bits << distance : bits >> distance);
  });
}

Outputs where_nan(const Call& call) {
  return mapped(call.reals(0), [](double x) { return std::isnan(x); }).as(DType::boolean);
}

Outputs is_inf(const Call& call) {
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  return mapped(call.reals(0), [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive); })
      .as(DType::boolean);
}

Outputs where(const Call& call) {
  const Shape shape = broadcast_shape(call.shape(0), broadcast_shape(call.shape(1), call.shape(2)));
  const Integers condition(broadcast_to(call.integers(0).tensor(), shape));
  const auto flat = [&](Index i) {
    return Value(broadcast_to(call.tensor(i), shape).reshaped({condition.size()}), call.type(i));
  };
  const Value candidates = concatenated({flat(1), flat(2)}, 0);
  Integers positions = Integers::uninitialized(shape);
  for (Index i = 0; i < positions.size(); ++i) positions[i] = condition[i] != 0 ? i : positions.size() + i;
  return Value(picked(candidates.tensor, positions), candidates.type);
}

constexpr Operator kLogicOperators[] = {
    {"And", both, {Kind::logic}, 2},
    {"BitShift", bit_shift, {Kind::logic}, 2, "direction"},
    {"BitwiseAnd", both, {Kind::logic}, 2},
    {"BitwiseNot", bitwise_not, {Kind::logic}},
    {"BitwiseOr", either, {Kind::logic}, 2},
    {"BitwiseXor", exactly_one, {Kind::logic}, 2},
    {"Equal", compare<kEqual>, {Kind::comparison}, 2},
    {"Greater", compare<kGreater>, {Kind::comparison}, 2},
    {"GreaterOrEqual", compare<kGreater | kEqual>, {Kind::comparison}, 2},
    {"IsInf",
     is_inf,
     {.kind = Kind::logic, .properties = kDiscardsNan, .f16_since = 20},
     1,
     "detect_negative detect_positive"},
    {"IsNaN", where_nan, {Kind::logic, kDiscardsNan}},
    {"Less", compare<kLess>, {Kind::comparison}, 2},
    {"LessOrEqual", compare<kLess | kEqual>, {Kind::comparison}, 2},
    {"Not", logical_not, {Kind::logic}},
    {"Or", either, {Kind::logic}, 2},
    {"Where", where, {Kind::selection, kDiscardsNan}, 3},
    {"Xor", exactly_one, {Kind::logic}, 2},
};

}  // namespace

Family logic_operators() { return kLogicOperators; }

}  // namespace whydiff::exact
