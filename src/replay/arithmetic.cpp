#include "replay/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "device/rounding.h"
#include "exact/traits.h"

namespace whydiff {

DeviceModel overlaid(DeviceModel device, const DeviceModel& changes) {
  for (const auto& [field, word] : fields_of(changes)) {
    if (field != "storage") set_field(device, field, word);
  }
  return device;
}

double roundoff_of(std::optional<Number> number) {
  return std::max(format_of(number.value_or(Number::f32)).unit_roundoff, kLeastRoundoff);
}

bool is_weight(const Truth& truth, const std::string& tensor) {
  return truth.model.graph.initializers.contains(tensor) ||
         (truth.facts.contains(tensor) && truth.edges.is_constant(tensor));
}

bool is_float_factor(const Truth& truth, const Node& node, std::size_t position) {
  const std::optional<std::size_t> maker = truth.edges.producer(node.inputs[position]);
  return traits::is_factor(node, position) && !(maker && traits::dequantizes(truth.node(*maker)));
}

bool is_folded(const Truth& truth, const Node& node) {
  return !node.outputs.empty() && truth.folded.contains(node.outputs[0]);
}

DType Arithmetic::storage_of(DType declared) const {
  const DType precision = dtype_of(device.storage);
  if (!is_float(declared)) return precision;
  return keeps_wide_types && size_of(declared) > size_of(precision) ? declared : coarser(precision, declared);
}

double Arithmetic::roundoff_of(DType declared) const {
  return whydiff::roundoff_of(number_of(coarser(least_precise, storage_of(declared))));
}

double Arithmetic::accumulator_roundoff() const {
  // Partial sums are mostly smaller than the total, and a rounding mostly does better than its worst.
  return whydiff::roundoff_of(device.accumulator) / 4;
}

exact::Value Arithmetic::as_read(const Truth& truth, const Node& node, std::size_t position, const exact::Value& value,
                                 double nudge) const {
  // A converter has its own way to round, whatever the device does.
  const bool is_converted = is_weight(truth, node.inputs[position]) && device.weights &&
                            (device.weights != Number::i8 || is_float_factor(truth, node, position));
  // Weights are narrowed beyond the storage to save space, which a product's bias hardly takes.
  const bool only_saves_space = is_converted && size_of(storage_of(value.type)) > 2;
  if (only_saves_space && traits::multiplies(node) && !traits::is_factor(node, position)) return value;
  const Number number = is_converted ? *device.weights : number_of(storage_of(value.type));
  if (whydiff::roundoff_of(number) == kLeastRoundoff || value.tensor.size() == 0) return value;
  if (!is_converted && number != Number::i8 && value.tensor.dtype() == dtype_of(number)) return value;
  if (number == Number::i8) {
    const auto axis = traits::output_channel_axis(node, position, value.tensor.shape().size());
    return axis ? exact::Value(on_grid(value.tensor, *axis, weight_grid, nudge), value.type) : value;
  }
  const Tensor wide = converted(value.tensor, DType::f64);
  const Rounding of_converter = weight_grid.cuts ? Rounding::toward_zero : Rounding::nearest;
  Tensor nudged = wide;
  // Not every converter sends ties to even.
  if (only_saves_space && nudge != 0 && !weight_grid.cuts) {
    nudged = rounded_to(wide, DType::f64);
    for (double& weight : nudged.writable<double>()) weight *= 1 + nudge * whydiff::roundoff_of(number);
  }
  Tensor stored = rounded_by(nudged, number, {.rounding = is_converted ? of_converter : device.rounding});
  const FloatFormat& format = format_of(number);
  const std::span<const double> before = wide.values<double>();
  const std::span<double> after = stored.writable<double>();
  for (std::size_t i = 0; i < after.size(); ++i) {
    const double size = std::abs(before[i]);
    // Beside a wider storage, a weight's small values are lost for certain.
    if (size > format.largest || (size < format.smallest_normal && !is_converted)) after[i] = before[i];
    if (size < format.smallest_normal && only_saves_space && device.subnormals == Subnormals::flushed) after[i] = 0;
  }
  return {stored, value.type};
}

}  // namespace whydiff
