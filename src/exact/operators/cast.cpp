#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/small_types.h"
#include "exact/float8.h"
#include "exact/open.h"
#include "exact/registry.h"
#include "exact/scope.h"
#include "ir/onnx/packing.h"

namespace whydiff::exact {
namespace {

/// Whether every value of one float type is also a value of another.
bool widens(DType from, DType to) {
  return from == to || (size_of(to) > size_of(from) && !(from == DType::f8e8m0 && to == DType::f16));
}

/// ONNX's notes on the 4-bit and 2-bit integers have this round, while its own evaluator drops the fraction.
Value float_to_packed_integer(const Call& call, const Reals& x, DType to) {
  const bool truncates =
      std::ranges::any_of(x, [](double value) { return std::abs(std::nearbyint(value)) > std::abs(value); }) &&
      open_answer(call, {"a fraction cast to an integer of under 8 bits", {"rounded to even", "dropped"}}) == 1;
  const Reals y = mapped(x, [=](double value) { return truncates ? std::trunc(value) : std::nearbyint(value); });
  // The conformance data wraps what does not fit, so that answer is given without the hook too.
  if (call.scope().hooks().on_undefined)
    report_undefined(call, 0, mapped(y, [=](double value) { return !fits(value, to); }).tensor(), "");
  return y.as(to);
}

Value float_to_integer(const Call& call, DType to) {
  const DType from = call.type(0);
  const Reals x = mapped(call.reals(0), [=](double value) { return as_declared(value, from); });
  if (is_packed(to)) return float_to_packed_integer(call, x, to);
  const Reals misfits = mapped(x, [=](double value) { return !fits(value, to); });
  if (std::find(misfits.begin(), misfits.end(), 1) == misfits.end()) return x.as(to);

  // Every processor gives the least i32 or i64 for a value that is too low.
  const auto least = static_cast<double>(range_of(to).first);
  const Reals y =
      to == DType::i32 || to == DType::i64 ? mapped(x, [=](double value) { return std::max(value, least); }) : x;
  const auto& report = call.scope().hooks().on_undefined;
  if (!report) return truncated(y, to);
  report(call.node(), converted(misfits.tensor(), DType::boolean));
  return y.as(to);
}

Value cast_to(const Call& call, DType to) {
  const Value& x = call.input(0);
  if (is_small_float(to)) return to_small_float(call, Reals(x.tensor), to);
  if (!is_float(x.type)) {
    // A 64-bit integer goes straight to f32, since a detour through f64 would round twice.
    if (to == DType::f32 && size_of(x.type) == 8) {
      const Integers whole(x.tensor);
      Reals y = Reals::uninitialized(whole.shape());
      for (Index i = 0; i < y.size(); ++i) {
        y[i] = x.type == DType::u64 ? static_cast<float>(static_cast<std::uint64_t>(whole[i]))
                                    : static_cast<float>(whole[i]);
      }
      return y.as(to);
    }
    return is_float(to) ? Value(rounded_to(x.tensor, to), to) : Value(converted(x.tensor, to));
  }
  // Whoever sees the result should not take it for an 8-bit tensor.
  if (is_float(to) && is_small_float(x.tensor.dtype())) return Value(converted(x.tensor, to));
  if (is_float(to)) return {widens(x.type, to) ? x.tensor : rounded_to(x.tensor, to), to};
  if (to == DType::boolean) return Value(converted(x.tensor, to));
  return float_to_integer(call, to);
}

DType target_type(const Call& call) {
  require(call.int_attribute("to") != 0, "attribute to names no type");
  return call.type_attribute("to", DType::f32);
}

Outputs cast(const Call& call) { return cast_to(call, target_type(call)); }

Outputs cast_like(const Call& call) { return cast_to(call, call.type(1)); }

Outputs bit_cast(const Call& call) {
  const DType from = call.type(0);
  const DType to = target_type(call);
  if (to == DType::boolean && from != to) throw Unsupported("BitCast to bool is not implemented");
  require(bits_of(from) == bits_of(to), "the two types must have one width");
  const Tensor source = converted(call.tensor(0), from);
  if (is_packed(to)) {
    const auto bytes = std::make_shared<Tensor>(packed(source));
    return Value(unpacked(to, source.shape(), {bytes, bytes->data()}));
  }
  Tensor result = Tensor::uninitialized(to, source.shape());
  if (result.size() > 0) std::memcpy(result.writable_data(), source.data(), source.byte_size());
  return Value(result);
}

void with_target_type(const Node& node, Description& description) {
  const std::optional<DType> to = dtype_from_onnx(node.get<Index>("to", 0));
  if (to && !is_float(*to)) description.properties |= kSteps;
}

constexpr Operator kCastOperators[] = {
    {"BitCast", bit_cast, {.kind = Kind::logic, .amend = with_target_type}, 1, "to"},
    {"Cast", cast, {.kind = Kind::cast, .amend = with_target_type}, 1, "to saturate round_mode"},
    {"CastLike", cast_like, {Kind::cast}, 2, "saturate round_mode"},
};

}  // namespace

Family cast_operators() { return kCastOperators; }

}  // namespace whydiff::exact
