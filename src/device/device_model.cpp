#include "device/device_model.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/error.h"
#include "core/text.h"

namespace whydiff {
namespace {

constexpr std::array<std::string_view, 8> kNumbers{"f64", "f32", "tf32", "f16", "bf16", "f8e4m3fn", "f8e5m2", "i8"};
using Words = std::span<const std::string_view>;

/// Calls `visit` with each optional field, its name, and its words in the order of its values.
template <typename Device, typename Visit>
void visit_fields(Device& device, const Visit& visit) {
  using Two = std::array<std::string_view, 2>;
  visit(device.weights, "weights", kNumbers);
  visit(device.operands, "operands", kNumbers);
  visit(device.accumulator, "accumulator", kNumbers);
  visit(device.order, "order", Two{"pairwise", "sequential"});
  visit(device.rounding, "rounding", Two{"nearest", "toward-zero"});
  visit(device.subnormals, "subnormals", Two{"kept", "flushed"});
  visit(device.overflow, "overflow", Two{"inf", "saturates"});
  visit(device.constants, "constants", Two{"clamped", "overflow"});
}

template <typename Value>
Value value_of(std::string_view field, std::string_view word, Words words) {
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<Value>(found - words.begin());
  throw Error("{} cannot be \"{}\". Give one of: {}.", field, word, joined(Names(words.begin(), words.end()), ", "));
}

}  // namespace

std::string_view name_of(Number number) { return kNumbers.at(static_cast<std::size_t>(number)); }

const FloatFormat& format_of(Number number) {
  static const FloatFormat& wide = format_of(DType::f32);
  static const FloatFormat tf32{0x1p-11, 0x1.ffcp127, wide.smallest_normal, 0x1p-136};
  static const FloatFormat grid{0x1p-8, wide.largest, wide.smallest_normal, wide.smallest_subnormal};
  return number == Number::tf32 ? tf32 : number == Number::i8 ? grid : format_of(dtype_of(number));
}

Number number_of(DType float_type) {
  switch (float_type) {
    case DType::f64: return Number::f64;
    case DType::f16: return Number::f16;
    case DType::bf16: return Number::bf16;
    case DType::f8e4m3fn:
    case DType::f8e4m3fnuz: return Number::f8e4m3fn;
    case DType::f8e5m2:
    case DType::f8e5m2fnuz: return Number::f8e5m2;
    default: return Number::f32;
  }
}

DType dtype_of(Number number) {
  return number == Number::tf32 || number == Number::i8 ? DType::f32 : dtype_named(name_of(number)).value();
}

std::vector<std::pair<std::string, std::string>> fields_of(const DeviceModel& device) {
  std::vector<std::pair<std::string, std::string>> fields;
  fields.emplace_back("storage", name_of(device.storage));
  visit_fields(device, [&](const auto& value, std::string_view name, Words words) {
    if (value) fields.emplace_back(name, words[static_cast<std::size_t>(*value)]);
  });
  return fields;
}

bool set_field(DeviceModel& device, std::string_view field, std::string_view word) {
  bool is_known = field == "storage";
  if (is_known) device.storage = value_of<Number>(field, word, kNumbers);
  visit_fields(device, [&]<typename Value>(std::optional<Value>& value, std::string_view name, Words words) {
    if (name != field) return;
    value = value_of<Value>(field, word, words);
    is_known = true;
  });
  return is_known;
}

}  // namespace whydiff
