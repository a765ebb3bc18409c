#include "replay/noise.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "exact/traits.h"
#include "metrics/alike.h"
#include "metrics/extent.h"
#include "replay/integer_kernels.h"

namespace whydiff {
namespace {

/// Ten operations give about this many times the error of one.
constexpr double kRoundingsInFormula = 3;

constexpr double kUnsignedMiddle = 128;

/// Masks, counts and pixels are stored exactly by every type, so nothing rounds them.
bool holds_small_integers(const Tensor& tensor) {
  constexpr double kLargestInBf16 = 256;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.at(i);
    if (!(std::abs(value) <= kLargestInBf16) || value != std::trunc(value)) return false;
  }
  return true;
}

/// A converter calibrates on true values, which may reach further than these do. But not to a mask.
double calibrated_peak(const Truth& truth, const std::string& name, const Tensor& values) {
  const double own = peak_of(values);
  const double due = truth.tensors.contains(name) ? peak_of(load(truth.tensors, name)) : 0;
  return due * roundoff_of(Number::i8) < own ? std::max(own, due) : own;
}

/// A linear congruential generator, of which only the upper half is random enough.
std::uint64_t next_random(std::uint64_t state) { return state * 6364136223846793005U + 1442695040888963407U; }

/// Operands may be rounded before or after a kernel scales them, and ties may go either way.
exact::Sums::Round disturbing_operands(Number operands, const Noise::Run& run) {
  return [operands, run](std::span<double> factors) {
    const double roundoff = run.amplitude * format_of(operands).unit_roundoff;
    double peak = 0;
    for (const double factor : factors) peak = std::isfinite(factor) ? std::max(peak, std::abs(factor)) : peak;
    for (double& factor : factors) {
      // Products run on several threads, so each sign comes from the value itself.
      const std::uint64_t bits = next_random(std::bit_cast<std::uint32_t>(static_cast<float>(factor)) + run.seed);
      const double sign = (next_random(bits ^ (bits >> 32)) >> 63) != 0 ? 1 : -1;
      if (std::isfinite(factor)) factor += sign * roundoff * (operands == Number::i8 ? peak : std::abs(factor));
    }
  };
}

}  // namespace

double terms_of(const Truth& truth, const Node& node, const std::vector<Tensor>& inputs, const Shape& result) {
  const auto opset = truth.model.opsets.find("");
  return traits::terms_summed(node, inputs, result, opset == truth.model.opsets.end() ? INT64_MAX : opset->second);
}

OwnBudget own_budget(const Truth& truth, const Node& node, const std::vector<Tensor>& inputs,
                     const exact::Value& result, const Arithmetic& arithmetic) {
  // A quantizer's rounding to f8 is specified, as to an integer is.
  if (traits::quantizes(node) && size_of(result.type) == 1) return {};
  double relative = arithmetic.roundoff_of(result.type);
  double absolute = format_of(coarser(arithmetic.least_precise, arithmetic.storage_of(result.type))).smallest_subnormal;
  if (!traits::is_exact(truth.model, node)) {
    // Half a roundoff of 1 is what a formula such as 1 + tanh(x) loses.
    if (traits::has_absolute_error(node)) absolute += std::max(relative / 2, kApproximationRoundoff);
    if (arithmetic.rounds_inside_formulas && traits::has_formula(node)) {
      relative *= kRoundingsInFormula;
      if (traits::has_absolute_error(node)) absolute += relative;
    }
    if (traits::is_approximated(node)) relative = std::max(relative, kApproximationRoundoff);
    // Kernels may subtract the zero point after scaling, and then round numbers as large as that. Those for signed
    // levels move an unsigned one first.
    if (traits::dequantizes(node) && inputs.size() > 2) {
      const double moved = inputs[2].dtype() == DType::u8 ? kUnsignedMiddle : 0;
      absolute += relative * peak_of(inputs[1]) * std::max(peak_of(inputs[2]), moved);
    }
    if (const double terms = terms_of(truth, node, inputs, result.tensor.shape()); terms > 1) {
      const bool flushes = arithmetic.device.subnormals == Subnormals::flushed;
      const double flushed =
          flushes ? format_of(arithmetic.device.accumulator.value_or(Number::f32)).smallest_normal : 0;
      absolute += std::sqrt(terms) * (arithmetic.accumulator_roundoff() * extent_of(result.tensor).rms + flushed);
    }
  }
  return {relative, absolute};
}

Noise::Noise(const Truth& truth, const Node& last, const Arithmetic& arithmetic, Run run)
    : truth_(&truth), last_(&last), arithmetic_(&arithmetic), run_(run), state_(run.seed) {
  wide_.device.accumulator = arithmetic.device.accumulator;
}

double Noise::draw() {
  if (bits_left_ == 0) {
    state_ = next_random(state_);
    bits_ = state_ >> 32;
    bits_left_ = 32;
  }
  return run_.amplitude * (static_cast<double>((bits_ >> --bits_left_) & 1) * 2 - 1);
}

bool Noise::disturbs(const Node& node) const {
  return (&node == last_ || !is_folded(*truth_, node)) && !traits::is_exact(truth_->model, node);
}

const Arithmetic& Noise::arithmetic_of(const std::string& tensor) const {
  return arithmetic_->fused.contains(tensor) ? wide_ : *arithmetic_;
}

exact::Value Noise::on_input(const Node& node, std::size_t position, const exact::Value& value) {
  std::vector<Tensor>& inputs = inputs_[&node];
  inputs.resize(std::max(inputs.size(), position + 1));
  inputs[position] = value.tensor;
  if (value.sequence || !is_float(value.type) || traits::is_setting(node, position) || !disturbs(node)) return value;
  if (traits::dequantizes(node) && size_of(value.type) == 1) return value;
  if (holds_small_integers(value.tensor) && !traits::has_steps(node)) return value;
  const bool is_weight = truth_->edges.is_constant(node.inputs[position]);
  if (is_weight && run_.spares_weights) return value;
  const Arithmetic& arithmetic =
      arithmetic_->fused.contains(node.outputs[0]) ? wide_ : arithmetic_of(node.inputs[position]);
  const std::optional<Number> weights = is_weight ? arithmetic.device.weights : std::nullopt;
  const bool is_factor = traits::is_factor(node, position);
  // Converters that narrow the factors of products differ on the other weights.
  const double roundoff =
      std::max(arithmetic.roundoff_of(&arithmetic == &wide_ ? DType::f32 : value.type),
               is_factor || weights == Number::i8 ? 0 : roundoff_of(weights) * (arithmetic.weight_grid.cuts ? 2 : 1));
  Tensor moved = rounded_to(value.tensor, DType::f64);
  // An input's own grid, such as that of pixels, is not the device's.
  const bool is_input = !truth_->edges.producer(node.inputs[position]);
  const bool has_unknown_grid = is_float_factor(*truth_, node, position) && !arithmetic.weight_grid.is_exact;
  // An activation in the place of a product's weights is quantized again, as those are.
  const bool stands_for_weights = position == 1 && is_float_factor(*truth_, node, position);
  const bool goes_on_grid = is_weight
                                ? has_unknown_grid && (weights == Number::i8 || arithmetic.stores_integers())
                                : arithmetic.stores_integers() && (is_input || stands_for_weights || !grid_of(moved));
  if (position == 1 && is_factor && !is_weight && arithmetic_->requantizes)
    disturb_second_factor(*truth_, *arithmetic_, node.inputs[position], moved.writable<double>(),
                          [this] { return draw(); });
  // Quantizers may work from the end of their range, and then round numbers as large as that.
  const double absolute = goes_on_grid
                              ? roundoff_of(Number::i8) * calibrated_peak(*truth_, node.inputs[position], moved)
                          : traits::quantizes(node) ? std::max(roundoff / 2, kLeastRoundoff) * peak_of(moved)
                                                    : 0;
  for (double& element : moved.writable<double>()) {
    if (std::isfinite(element)) element += (roundoff * std::abs(element) + absolute) * draw();
  }
  return {moved, value.type};
}

exact::Value Noise::on_output(const Node& node, const exact::Value& value) {
  const std::vector<Tensor> inputs = node.outputs.size() > 1 ? inputs_[&node] : std::move(inputs_[&node]);
  if (value.sequence || &node == last_ || !disturbs(node)) return value;
  if (is_float(value.type)) {
    if (traits::keeps_integers(node) && holds_small_integers(value.tensor) &&
        std::ranges::all_of(inputs, holds_small_integers)) {
      return value;
    }
    const Arithmetic& arithmetic = arithmetic_of(node.outputs[0]);
    const exact::Value held(value.tensor, &arithmetic == &wide_ ? DType::f32 : value.type);
    const OwnBudget budget = own_budget(*truth_, node, inputs, held, arithmetic);
    const bool keeps_signs = !traits::dequantizes(node);
    Tensor moved = rounded_to(value.tensor, DType::f64);
    for (double& element : moved.writable<double>()) {
      // Rounding changes no sign and leaves zeros alone, on which a later root or division may depend.
      const double limit = keeps_signs ? std::abs(element) / 2 : HUGE_VAL;
      element += std::clamp(budget.of(element) * draw(), -limit, limit);
    }
    return {moved, value.type};
  }
  if (!arithmetic_->requantizes || !traits::quantizes(node) || value.tensor.size() == 1) return value;
  // A quarter of the values move one step towards the middle of the range, which cannot leave it.
  Tensor moved = Tensor::uninitialized(DType::i64, value.tensor.shape());
  convert_elements(value.tensor.dtype(), value.tensor.data(), DType::i64, moved.writable_data(), moved.size());
  const std::span<std::int64_t> steps = moved.writable<std::int64_t>();
  const std::int64_t middle = steps.empty() ? 0 : (std::ranges::min(steps) + std::ranges::max(steps)) / 2;
  for (std::int64_t& step : steps) {
    if (draw() > 0 && draw() > 0) step += step > middle ? -1 : 1;
  }
  return exact::Value(converted(moved, value.type));
}

exact::Hooks Noise::hooks(const exact::Hooks& base) {
  exact::Hooks hooks{.sums = base.sums};
  hooks.on_input = [this, base](const Node& node, std::size_t position, const exact::Value& value) {
    return on_input(node, position, base.on_input ? base.on_input(node, position, value) : value);
  };
  hooks.on_output = [this, base](const Node& node, std::size_t position, const exact::Value& value) {
    return on_output(node, base.on_output ? base.on_output(node, position, value) : value);
  };
  if (const std::optional<Number> operands = arithmetic_->device.operands) {
    hooks.sums.operands = disturbing_operands(*operands, run_);
  }
  return hooks;
}

}  // namespace whydiff
