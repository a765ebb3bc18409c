#include "exact/float8.h"

#include <cmath>

#include "core/float8.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Before this opset the specification turns Inf into NaN in the fnuz types, while ONNX's own evaluator saturates it.
constexpr Index kInfSaturatesFrom = 24;

}  // namespace

Value to_f8(const Call& call, const Reals& x, DType type) {
  const bool saturates = call.flag("saturate", true);
  const double limit = saturates ? format_of(type).largest : kInf;
  const bool inf_is_disputed = saturates && is_fnuz(type) && call.opset() < kInfSaturatesFrom;
  const std::array<float, 256>& values = f8_values(type);
  const auto narrow = [&](double value) -> double {
    if (inf_is_disputed && std::isinf(value)) {
      throw Unsupported(
          fmt::format("saturating Inf to {} is settled only from opset {}", name_of(type), kInfSaturatesFrom));
    }
    return values[double_to_f8(type, clamped(value, -limit, limit))];
  };
  return mapped(x, narrow).as(type);
}

}  // namespace whydiff::exact
