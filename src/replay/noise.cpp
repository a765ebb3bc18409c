#include "replay/noise.h"

#include <algorithm>
#include <cmath>

#include "exact/traits.h"
#include "ir/operators.h"
#include "metrics/alike.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

double finite_rms(std::span<const double> values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  return std::sqrt(squares / static_cast<double>(std::max<std::size_t>(values.size(), 1)));
}

/// Masks, counts and pixels are stored exactly by every type, so nothing rounds them.
bool holds_small_integers(const Tensor& tensor) {
  constexpr double kLargestInBf16 = 256;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.at(i);
    if (!(std::abs(value) <= kLargestInBf16) || value != std::trunc(value)) return false;
  }
  return true;
}

Tensor writable_copy(const Tensor& tensor, DType dtype) {
  Tensor copy = Tensor::uninitialized(dtype, tensor.shape());
  convert_elements(tensor.dtype(), tensor.data(), dtype, copy.writable_data(), tensor.size());
  return copy;
}

}  // namespace

DType Arithmetic::storage_of(DType declared) const {
  if (!is_float(declared)) return precision;
  return keeps_wide_types && size_of(declared) > size_of(precision) ? declared : coarser(precision, declared);
}

double Arithmetic::roundoff_of(DType declared) const {
  return std::max(format_of(coarser(least_precise, storage_of(declared))).unit_roundoff, thresholds::kLeastRoundoff);
}

std::vector<double> own_budget(const Truth& truth, const Node& node, const std::vector<Tensor>& inputs,
                               const exact::Value& result, const Arithmetic& arithmetic) {
  const Tensor wide = converted(result.tensor, DType::f64);
  const std::span<const double> values = wide.values<double>();
  double relative = arithmetic.roundoff_of(result.type);
  double absolute = format_of(coarser(arithmetic.least_precise, arithmetic.storage_of(result.type))).smallest_subnormal;
  if (!traits::is_exact(truth.model, node)) {
    if (traits::is_approximated(node)) relative = std::max(relative, thresholds::kApproximationRoundoff);
    // Half a roundoff of 1 is what a formula such as 1 + tanh(x) loses.
    if (traits::has_absolute_error(node))
      absolute += std::max(arithmetic.roundoff_of(result.type) / 2, thresholds::kApproximationRoundoff);
    // Kernels may subtract the zero point after scaling, and then round numbers as large as that.
    if (node.op_type == "DequantizeLinear" && inputs.size() > 2) {
      absolute += thresholds::kLeastRoundoff * peak_of(inputs[1]) * peak_of(inputs[2]);
    }
    if (const double terms = traits::terms_summed(node, inputs, wide.shape()); terms > 1) {
      // At the threshold, this is the worst case of K/2 roundoffs.
      const double drift =
          arithmetic.drifts && !traits::rounds_coordinates(node) ? terms / (2 * thresholds::kWrongScore) : 0;
      absolute += arithmetic.accumulator_roundoff * std::max(std::sqrt(terms), drift) * finite_rms(values);
    }
  }
  std::vector<double> budget(values.size());
  std::ranges::transform(values, budget.begin(), [&](double value) {
    return std::isfinite(value) ? relative * std::abs(value) + absolute : 0;
  });
  return budget;
}

Noise::Noise(const Truth& truth, const Node& last, Arithmetic arithmetic, std::uint64_t seed, double amplitude)
    : truth_(&truth), last_(&last), arithmetic_(arithmetic), amplitude_(amplitude), state_(seed) {}

double Noise::draw() {
  if (bits_left_ == 0) {
    // A linear congruential generator, of which only the upper half is random enough.
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    bits_ = state_ >> 32;
    bits_left_ = 32;
  }
  return amplitude_ * (static_cast<double>((bits_ >> --bits_left_) & 1) * 2 - 1);
}

bool Noise::disturbs(const Node& node) const {
  const bool is_folded = &node != last_ && !node.outputs.empty() && truth_->folded.contains(node.outputs[0]);
  return !is_folded && !traits::is_exact(truth_->model, node);
}

exact::Value Noise::on_input(const Node& node, std::size_t position, const exact::Value& value) {
  std::vector<Tensor>& inputs = inputs_[&node];
  inputs.resize(std::max(inputs.size(), position + 1));
  inputs[position] = value.tensor;
  if (value.sequence || !is_float(value.type) || is_setting(node, position) || !disturbs(node)) return value;
  if (holds_small_integers(value.tensor) && !traits::has_steps(node)) return value;
  const double roundoff = arithmetic_.roundoff_of(value.type);
  Tensor moved = writable_copy(value.tensor, DType::f64);
  // Quantizers may work from the end of their range, and then round numbers as large as that.
  const double floor = traits::quantizes(node) ? thresholds::kLeastRoundoff * peak_of(moved) : 0;
  for (double& element : moved.writable<double>()) {
    if (std::isfinite(element)) element += (roundoff * std::abs(element) + floor) * draw();
  }
  return {moved, value.type};
}

exact::Value Noise::on_output(const Node& node, const exact::Value& value) {
  const std::vector<Tensor> inputs = node.outputs.size() > 1 ? inputs_[&node] : std::move(inputs_[&node]);
  if (value.sequence || &node == last_ || !disturbs(node)) return value;
  if (is_float(value.type)) {
    if (is_op(node, {"Add", "Sub", "Mul"}) && holds_small_integers(value.tensor) &&
        std::ranges::all_of(inputs, holds_small_integers))
      return value;
    const bool keeps_signs = node.op_type != "DequantizeLinear";
    const std::vector<double> budget = own_budget(*truth_, node, inputs, value, arithmetic_);
    Tensor moved = writable_copy(value.tensor, DType::f64);
    const std::span<double> elements = moved.writable<double>();
    for (std::size_t i = 0; i < elements.size(); ++i) {
      // Rounding changes no sign and leaves zeros alone, on which a later root or division may depend.
      const double limit = keeps_signs ? std::abs(elements[i]) / 2 : HUGE_VAL;
      elements[i] += std::clamp(budget[i] * draw(), -limit, limit);
    }
    return {moved, value.type};
  }
  if (!arithmetic_.requantizes || !traits::quantizes(node) || value.tensor.size() == 1) return value;
  // A quarter of the values move one step towards the middle of the range, which cannot leave it.
  Tensor moved = writable_copy(value.tensor, DType::i64);
  const std::span<std::int64_t> steps = moved.writable<std::int64_t>();
  const std::int64_t middle = steps.empty() ? 0 : (std::ranges::min(steps) + std::ranges::max(steps)) / 2;
  for (std::int64_t& step : steps) {
    if (draw() > 0 && draw() > 0) step += step > middle ? -1 : 1;
  }
  return exact::Value(converted(moved, value.type));
}

exact::Hooks Noise::hooks(const exact::Hooks& base) {
  exact::Hooks hooks;
  hooks.on_input = [this, base](const Node& node, std::size_t position, const exact::Value& value) {
    return on_input(node, position, base.on_input ? base.on_input(node, position, value) : value);
  };
  hooks.on_output = [this, base](const Node& node, std::size_t position, const exact::Value& value) {
    return on_output(node, base.on_output ? base.on_output(node, position, value) : value);
  };
  return hooks;
}

}  // namespace whydiff
