#include "exact/float8.h"

#include <algorithm>
#include <cmath>

#include "core/float8.h"
#include "core/small_types.h"
#include "exact/open.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Before this opset the specification turns Inf into NaN in the fnuz types, while ONNX's own evaluator saturates it.
constexpr Index kInfSaturatesFrom = 24;

Reals to_f8(const Call& call, const Reals& x, DType type) {
  const bool saturates = call.flag("saturate", true);
  const double limit = saturates ? format_of(type).largest : kInf;
  const bool is_open = saturates && is_fnuz(type) && call.opset() < kInfSaturatesFrom &&
                       std::ranges::any_of(x, [](double value) { return std::isinf(value); });
  const bool loses_inf =
      is_open && open_answer(call, {"Inf saturated to an fnuz type", {"the largest value", "NaN"}}) == 1;
  const std::array<float, 256>& values = f8_values(type);
  return mapped(x, [&](double value) -> double {
    return loses_inf && std::isinf(value) ? NAN : values[double_to_f8(type, clamped(value, -limit, limit))];
  });
}

Reals to_f4(const Call& call, const Reals& x) {
  // The conformance data has the first, and ONNX's note on the type has the second.
  const bool nan_saturates = std::ranges::any_of(x, [](double value) { return std::isnan(value); }) &&
                             open_answer(call, {"NaN in a 4-bit float", {"zero", "the largest value"}}) == 1;
  return mapped(
      x, [=](double value) { return f4_to_double(double_to_f4(nan_saturates && std::isnan(value) ? kInf : value)); });
}

Reals to_e8m0(const Call& call, const Reals& x) {
  report_undefined(call, 0, mapped(x, [](double value) { return std::signbit(value) && !std::isnan(value); }).tensor(),
                   "a negative number in f8e8m0 is undefined");
  const bool saturates = call.flag("saturate", true);
  const std::string_view mode = call.choice("round_mode", {"up", "down", "nearest"});
  const FloatFormat& format = format_of(DType::f8e8m0);
  // At both ends of the range, the specification's table and ONNX's own evaluator part.
  const auto is_disputed = [&](double value) {
    return saturates ? std::isinf(value) : std::abs(value) < format.smallest_normal;
  };
  const bool is_swapped =
      std::ranges::any_of(x, is_disputed) &&
      open_answer(call, saturates ? OpenPoint{"Inf saturated to f8e8m0", {"the largest value", "NaN"}}
                                  : OpenPoint{"a value too small for f8e8m0", {"NaN", "the least value"}}) == 1;
  return mapped(x, [&](double value) -> double {
    const double size = clamped(std::abs(as_declared(value, DType::f32)), format.smallest_normal, format.largest);
    const bool clamps = is_disputed(value) && is_swapped ? !saturates : saturates;
    if (std::isnan(value) || (!clamps && size != std::abs(as_declared(value, DType::f32)))) return NAN;
    const double below = std::ldexp(1.0, std::ilogb(size));
    const bool goes_up = mode == "up" ? size > below : mode == "nearest" && size >= 1.5 * below;
    return goes_up ? 2 * below : below;
  });
}

}  // namespace

Value to_small_float(const Call& call, const Reals& x, DType type) {
  return (is_f8(type) ? to_f8(call, x, type) : type == DType::f4e2m1 ? to_f4(call, x) : to_e8m0(call, x)).as(type);
}

}  // namespace whydiff::exact
