#include "render/wording/arithmetic.h"

#include <fmt/core.h>

#include "core/text.h"

namespace whydiff {

std::optional<DeviceModel> arithmetic_of(const Identity& side) {
  return side.arithmetic || !side.precision ? side.arithmetic : DeviceModel{number_of(*side.precision)};
}

std::string arithmetic_text(const DeviceModel& device) {
  const auto type = [](Number number) {
    return number == Number::i8 ? "8-bit integers" : std::string(name_of(number));
  };
  Names parts{"stores " + type(device.storage)};
  if (device.weights && device.weights != device.storage) parts.push_back("keeps weights in " + type(*device.weights));
  const bool rounds_weights = device.weights == Number::f32 && device.operands != Number::f32;
  if (device.operands && (device.operands != device.storage || rounds_weights))
    parts.push_back("multiplies in " + type(*device.operands));
  if (device.accumulator) parts.push_back("sums in " + type(*device.accumulator));
  if (device.rounding)
    parts.emplace_back(device.rounding == Rounding::nearest ? "rounds to nearest" : "rounds toward zero");
  if (device.subnormals) {
    parts.emplace_back(device.subnormals == Subnormals::kept ? "keeps tiny values" : "flushes tiny values to zero");
  }
  if (device.overflow) parts.emplace_back(device.overflow == Overflow::inf ? "overflows to Inf" : "saturates");
  if (parts.size() > 1) parts.back().insert(0, "and ");
  return joined(parts, parts.size() > 2 ? ", " : " ");
}

}  // namespace whydiff
