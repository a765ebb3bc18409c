#include "replay/expectation.h"

#include <algorithm>
#include <cmath>

#include "core/thresholds.h"
#include "device/rounding.h"
#include "exact/array.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/integer_kernels.h"
#include "replay/ties.h"

namespace whydiff {
namespace {

/// Noise is this much larger ahead of a threshold or tie, so that any flip that rounding allows is seen.
constexpr double kStepAmplitude = 4;
/// In steps. A converter that works in f32 may round a weight this near a tie either way.
constexpr double kWeightNearTie = 5e-5;
/// In steps of a grid, so that the limit is two levels from the nearest one.
constexpr double kTwoRoundings = 2.5 / thresholds::kWrongScore;
/// In levels. Kernels for 16 bits have multipliers of about 13, and tables that are hardly finer than those for 8.
constexpr double kSumIn16Bits = 8;
constexpr double kTableIn16Bits = 128;

/// An integer kernel rounds its scaled sum in its own way. A table or a statistic was rounded to about a level before.
bool rounds_twice(const Expectation::Work& work) {
  return work.approximates || work.normalizes || (work.terms > 1 && !work.multiplies);
}

const Node& node_at(const Truth& truth, const Scenario& scenario, std::size_t position) {
  const auto substitute = scenario.substitutes.find(position);
  return substitute == scenario.substitutes.end() ? truth.node(position) : substitute->second;
}

exact::Value evaluate_with(Truth& truth, const Scenario& scenario, const exact::Hooks& hooks) {
  std::optional<exact::Value> result;
  Walk walk{scenario.leaves, hooks};
  if (!hooks.on_open) walk.hooks.on_open = scenario.hooks.on_open;
  walk.substitutes = &scenario.substitutes;
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (truth.node(position).outputs[i] == scenario.tensor) result = outputs[i];
    }
  };
  truth.interpreter.run(scenario.nodes, walk);
  if (!result || result->sequence) throw exact::Unsupported("its result is not a tensor");
  return is_float(result->type) ? exact::Reals(result->tensor).as(result->type) : *result;
}

/// The scenario's hooks, and then the roundings that are certain. Whether an inner tensor was stored is not.
/// In a noisy run, the roundings that the model permits are disturbed here.
exact::Hooks certain_roundings(const Truth& truth, const Scenario& scenario, const Noise::Run* run = nullptr) {
  exact::Hooks hooks = scenario.hooks;
  const exact::Sums sums = sums_of(scenario.arithmetic.device);
  hooks.sums.operands = sums.operands;
  if (scenario.arithmetic.device.order == SumOrder::sequential) hooks.sums.partials = sums.partials;
  hooks.on_input = [&, run](const Node& node, std::size_t position, const exact::Value& given) {
    exact::Value value = scenario.hooks.on_input ? scenario.hooks.on_input(node, position, given) : given;
    if (value.sequence || !is_float(value.type) || traits::is_setting(node, position) || is_folded(truth, node))
      return value;
    const Arithmetic& arithmetic = scenario.arithmetic;
    // A node that only moves values rounds none but its result, unless the weights are narrower than that.
    const bool has_narrower_weights = arithmetic.device.weights && size_of(arithmetic.storage_of(value.type)) > 2;
    if (traits::is_exact(truth.model, node) && !has_narrower_weights) return value;
    const std::string& name = node.inputs[position];
    const std::optional<std::size_t> maker = truth.edges.producer(name);
    const bool is_inner = maker ? !truth.edges.is_constant(name) && std::ranges::binary_search(scenario.nodes, *maker)
                                : !truth.facts.contains(name) && !truth.model.graph.initializers.contains(name);
    const double nudge =
        run == nullptr ? 0 : std::copysign(kWeightNearTie, run->seed % 2 == 0 ? run->amplitude : -run->amplitude);
    if (!is_inner && !arithmetic.fused.contains(name)) value = arithmetic.as_read(truth, node, position, value, nudge);
    return run == nullptr
               ? narrowed(truth, arithmetic.narrowing, node, position, value)
               : narrowed_with_noise(truth, arithmetic.narrowing, node, position, value, run->seed, run->amplitude);
  };
  return hooks;
}

/// Calibration decides where a grid ends.
Tensor clipped(const Tensor& tensor, const std::optional<Grid>& grid) {
  if (!grid || !is_float(tensor.dtype())) return tensor;
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) value = std::clamp(value, grid->low, grid->high);
  return result;
}

/// Whether it puts its products through a function, as attention does its scores.
bool has_inner_products(const Node& node) { return traits::multiplies(node) && traits::is_approximated(node); }

/// Rounds to a type whose values are shifted by a `phase` from 1 to 2.
exact::Sums::Round storing_as(Number number, const DeviceModel& device, double phase) {
  return [=](std::span<double> values) {
    for (double& value : values) value /= phase;
    round_values(values, number, device);
    for (double& value : values) value *= phase;
  };
}

/// sqrt(a² + b²) that doesn't overflow, and is quicker than std::hypot where it needn't care.
double combined(double a, double b) {
  const double size = std::max(a, b);
  return size < 1e150 && (size > 1e-150 || size == 0) ? std::sqrt(a * a + b * b) : std::hypot(a, b);
}

}  // namespace

exact::Value evaluate(Truth& truth, const Scenario& scenario) { return evaluate_with(truth, scenario, scenario.hooks); }

exact::Value simulate(Truth& truth, const Scenario& scenario) {
  return evaluate_with(truth, scenario, certain_roundings(truth, scenario));
}

Expectation::Expectation(Truth& truth, Scenario scenario, Noisy noisy)
    : truth_(&truth), scenario_(std::move(scenario)) {
  // Watching the run shows what happens inside subgraphs too, and which nodes handle floats at all.
  const exact::Hooks base = certain_roundings(truth, scenario_);
  std::map<const Node*, std::vector<Tensor>> read;
  exact::Hooks watching = base;
  watching.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
    std::vector<Tensor>& inputs = &node == &last() ? inputs_ : read[&node];
    inputs.resize(std::max(inputs.size(), position + 1));
    inputs[position] = value.tensor;
    if (is_float(value.type) && (&node == &last() || !is_folded(truth, node))) {
      has_arithmetic_ = has_arithmetic_ || !traits::is_exact(truth.model, node);
      work_.has_steps = work_.has_steps || (has_arithmetic_ && traits::has_steps(node));
    }
    return base.on_input(node, position, value);
  };
  watching.on_output = [&](const Node& node, std::size_t position, const exact::Value& value) {
    const bool is_main = position == traits::main_output(node);
    const std::vector<Tensor> inputs = &node == &last() ? inputs_ : is_main ? std::move(read[&node]) : read[&node];
    if (is_main && is_float(value.type) && !traits::is_exact(truth.model, node)) {
      work_.terms = std::max(work_.terms, terms_of(truth, node, inputs, value.tensor.shape()));
      work_.multiplies = work_.multiplies || traits::multiplies(node);
      work_.approximates = work_.approximates || traits::is_approximated(node);
      work_.normalizes = work_.normalizes || traits::normalizes(node);
      const std::optional<std::size_t> maker = truth.edges.producer(node.outputs[0]);
      if (maker && !truth.edges.is_constant(node.outputs[0])) {
        work_.arithmetic.push_back(*maker);
        if (!argument_ && traits::is_approximated(node) && traits::is_elementwise(node)) argument_ = inputs.at(0);
      }
    }
    if (is_main && traits::quantizes(node) && !truth.edges.is_constant(node.outputs[0])) ++work_.quantizers;
    return base.on_output ? base.on_output(node, position, value) : value;
  };
  watch_latitude(watching);
  value_ = evaluate_with(truth, scenario_, watching);
  latitude_.is_blended = !is_float(type()) && traits::blends(last());
  if (latitude_.is_blended) std::tie(latitude_.node, latitude_.op_type) = std::pair(last().name, last().op_type);
  if (scenario_.arithmetic.grid && is_float(type()) && traits::has_limited_domain(last())) {
    // An integer kernel has no answer to a division by zero.
    std::vector<bool> has_none(value().size());
    for (std::size_t i = 0; i < has_none.size(); ++i) has_none[i] = !std::isfinite(value().values<double>()[i]);
    if (std::ranges::count(has_none, true) > 0) {
      std::tie(latitude_.node, latitude_.op_type) = std::pair(last().name, last().op_type);
      leave_undefined(has_none);
    }
  }
  value_.tensor = clipped(value(), scenario_.arithmetic.grid);
  extent_ = extent_of(value());
  if (is_float(type())) own_ = own_budget(truth, last(), inputs_, value_, scenario_.arithmetic);
  ties_ = exact_ties(truth, scenario_, inputs_);
  if (!latitude_.undefined.empty()) latitude_.undefined.resize(value().size());
  if (has_arithmetic_ && noisy == Noisy::at_once) add_noisy_run();
}

void Expectation::watch_latitude(exact::Hooks& hooks) {
  hooks.on_open = [this](const Node& node, const exact::OpenPoint& point) {
    const std::size_t taken = scenario_.hooks.on_open ? scenario_.hooks.on_open(node, point) : 0;
    const auto is_asked = [&](const Question& known) { return known.node == node.name && known.topic == point.topic; };
    if (std::ranges::none_of(latitude_.questions, is_asked)) {
      latitude_.questions.push_back(
          {node.name, node.op_type, std::string(point.topic), {point.answers.begin(), point.answers.end()}, taken});
    }
    return taken;
  };
  hooks.on_undefined = [this](const Node& node, const Tensor& places) {
    const bool is_last = node.name == last().name && std::ranges::count(last().outputs, node.outputs[0]) > 0;
    if (is_last && node.outputs[0] != scenario_.tensor) return;
    if (latitude_.node.empty()) std::tie(latitude_.node, latitude_.op_type) = std::pair(node.name, node.op_type);
    work_.passes_undefined = work_.passes_undefined || !is_last;
    if (is_last) leave_undefined({places.values<std::uint8_t>().begin(), places.values<std::uint8_t>().end()});
  };
}

void Expectation::leave_undefined(const std::vector<bool>& places) {
  std::vector<bool>& undefined = latitude_.undefined;
  undefined.resize(places.size());
  std::transform(places.begin(), places.end(), undefined.begin(), undefined.begin(), std::logical_or());
}

const Node& Expectation::last() const { return node_at(*truth_, scenario_, scenario_.nodes.back()); }

std::vector<double> Expectation::change_with(const exact::Hooks& hooks) const {
  Tensor changed;
  try {
    changed =
        converted(clipped(evaluate_with(*truth_, scenario_, hooks).tensor, scenario_.arithmetic.grid), DType::f64);
  } catch (const std::runtime_error&) {
    return {};
  }
  if (changed.shape() != value().shape()) return {};
  const Tensor calm = converted(value(), DType::f64);
  std::vector<double> change(changed.size());
  std::ranges::transform(changed.values<double>(), calm.values<double>(), change.begin(),
                         [](double to, double from) { return std::isfinite(to - from) ? to - from : 0; });
  return change;
}

std::vector<double> Expectation::noisy_change(const Noise::Run& run) const {
  Noise noise(*truth_, last(), scenario_.arithmetic, run);
  return change_with(noise.hooks(certain_roundings(*truth_, scenario_, &run)));
}

std::optional<double> Expectation::noise_with_inputs(const std::function<Tensor(const Tensor&)>& cut) const {
  const exact::Hooks certain = certain_roundings(*truth_, scenario_);
  exact::Hooks hooks = certain;
  hooks.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
    const bool is_cut = &node == &last() && !value.sequence;
    return certain.on_input(node, position, is_cut ? exact::Value(cut(value.tensor), value.type) : value);
  };
  try {
    Noise noise(*truth_, last(), scenario_.arithmetic, {});
    const std::optional<Metrics> change = measure_alike(evaluate_with(*truth_, scenario_, hooks).tensor,
                                                        evaluate_with(*truth_, scenario_, noise.hooks(hooks)).tensor);
    return change ? std::optional(change->relative_l2) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::vector<double> Expectation::change_with_gains(const std::map<std::size_t, double>& gains) const {
  std::map<const Node*, double> by_node;
  for (const auto& [position, gain] : gains) by_node[&node_at(*truth_, scenario_, position)] = gain;
  exact::Hooks hooks = certain_roundings(*truth_, scenario_);
  hooks.on_output = [&](const Node& node, std::size_t /*position*/, const exact::Value& value) {
    const auto gain = by_node.find(&node);
    if (gain == by_node.end() || value.sequence || !is_float(value.type)) return value;
    Tensor scaled = rounded_to(value.tensor, DType::f64);
    for (double& element : scaled.writable<double>()) element *= 1 + gain->second;
    return exact::Value(scaled, value.type);
  };
  return change_with(hooks);
}

std::vector<double> Expectation::change_with_input(std::size_t input, const Tensor& tensor) const {
  const exact::Hooks certain = certain_roundings(*truth_, scenario_);
  exact::Hooks hooks = certain;
  hooks.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
    return certain.on_input(node, position,
                            &node == &last() && position == input ? exact::Value(tensor, value.type) : value);
  };
  return change_with(hooks);
}

Tensor Expectation::biased_value() const {
  const Arithmetic& arithmetic = scenario_.arithmetic;
  if (!is_float(type())) return value();
  if (arithmetic.grid) return arithmetic.grid->snapped(value());
  const bool cuts = arithmetic.device.rounding == Rounding::toward_zero;
  return cuts ? rounded_by(value(), number_of(storage()), arithmetic.device) : value();
}

void Expectation::refine() {
  while (has_arithmetic_ && runs_ < kCarefulRuns) add_noisy_run();
}

void Expectation::add_noisy_run(bool spares_weights) {
  // Ahead of a step, runs come in opposite pairs, so that each value is pushed both ways.
  const auto run = static_cast<std::uint64_t>(runs_);
  std::vector<double> change =
      noisy_change(work_.has_steps ? Noise::Run{run / 2, run % 2 == 0 ? kStepAmplitude : -kStepAmplitude}
                                   : Noise::Run{run, 1, spares_weights});
  ++runs_;
  spread_.resize(value().size());
  unstable_ = unstable_ || change.size() != spread_.size();
  for (std::size_t i = 0; i < change.size(); ++i) {
    if (i < ties_.size() && ties_[i]) change[i] = 0;
    spread_[i] =
        work_.has_steps ? std::max(spread_[i], std::abs(change[i])) : combined(spread_[i], std::abs(change[i]));
  }
  flips_ = std::max<std::int64_t>(flips_, std::ssize(change) - std::ranges::count(change, 0));
}

bool Expectation::allow_for_drift() {
  DeviceModel device = scenario_.arithmetic.device;
  const bool truncates = device.rounding == Rounding::toward_zero;
  if (!drifts_.empty() || !is_float(type()) || (work_.terms <= 1 && !truncates)) return false;
  device.order = SumOrder::sequential;
  exact::Hooks hooks = certain_roundings(*truth_, scenario_);
  if (truncates) {
    hooks.on_output = [&](const Node& node, std::size_t /*position*/, const exact::Value& value) {
      if (value.sequence || !is_float(value.type) || is_folded(*truth_, node) || &node == &last()) return value;
      return exact::Value(rounded_by(value.tensor, number_of(scenario_.arithmetic.storage_of(value.type)), device),
                          value.type);
    };
  }
  // Equal terms all round the same way, but which way is luck.
  for (const double phase : {1.0, 1.3, 1.7}) {
    hooks.sums = sums_of(device, phase);
    if (std::vector<double> drift = change_with(hooks); !drift.empty()) drifts_.push_back(std::move(drift));
  }
  if (scenario_.arithmetic.stores_integers() && work_.multiplies) {
    std::vector<double> drift =
        change_with(requantizing_second_factors(*truth_, certain_roundings(*truth_, scenario_)));
    if (!drift.empty()) drifts_.push_back(std::move(drift));
  }
  // A fused node may store its inner products too. Where their terms agree in sign, that outweighs the inputs' noise.
  const Number stored = number_of(scenario_.arithmetic.storage_of(type()));
  const auto stores = [&](std::size_t position) { return has_inner_products(node_at(*truth_, scenario_, position)); };
  if (roundoff_of(stored) > roundoff_of(Number::f32) && std::ranges::any_of(scenario_.nodes, stores)) {
    for (const double phase : {1.0, 1.15, 1.3, 1.5, 1.7, 1.85}) {
      hooks.sums = {.operands = storing_as(stored, device, phase), .totals = storing_as(stored, device, phase)};
      if (std::vector<double> drift = change_with(hooks); !drift.empty()) drifts_.push_back(std::move(drift));
    }
  }
  return !drifts_.empty();
}

/// Whether the step is one integer kernel, whose result was only dequantized.
bool Expectation::ends_in_levels() const {
  const Arithmetic& arithmetic = scenario_.arithmetic;
  if (!traits::dequantizes(last()) || work_.quantizers != 1 || !arithmetic.requantizes || arithmetic.stores_integers())
    return false;
  const std::optional<std::size_t> maker = truth_->edges.producer(last().inputs[0]);
  return maker && traits::quantizes(truth_->node(*maker)) && std::ranges::binary_search(scenario_.nodes, *maker) &&
         !is_float(inputs_.at(0).dtype());
}

/// How far each result of an integer kernel may be off, where one level is this large.
std::vector<double> Expectation::in_levels(double level) const {
  std::vector<double> allowed = spread_;
  allowed.resize(value().size());
  const DType held = is_float(type()) ? inputs_.at(0).dtype() : type();
  const bool is_of_16_bits = size_of(held) == 2;
  const double levels = rounds_twice(work_) ? (is_of_16_bits ? kTableIn16Bits : 2) : (is_of_16_bits ? kSumIn16Bits : 1);
  for (double& change : allowed) change = std::max(change, levels * level);
  return allowed;
}

/// A few values may show no grid, or too fine a one. Theirs may be calibrated for a wider range than they have here.
bool Expectation::hides_grid() const {
  return scenario_.arithmetic.stores_integers() && value().size() < kLeastForGrid;
}

std::optional<OwnBudget> Expectation::plain_budget() const {
  const bool has_levels = !is_float(type()) || scenario_.arithmetic.grid || hides_grid() || ends_in_levels();
  return has_levels || runs_ > 0 || !drifts_.empty() ? std::nullopt : std::optional(own_);
}

double Expectation::weight_of_noise() const {
  const Arithmetic& arithmetic = scenario_.arithmetic;
  // Where terms cancel, the partial sums are larger than the result, and the spread shows by how much.
  const std::optional<Permission>& permission = arithmetic.narrowing.permission;
  const double input_roundoff = std::max(arithmetic.roundoff_of(type()),
                                         roundoff_of(permission ? permission->operands : arithmetic.device.operands));
  const double accumulation = arithmetic.accumulator_roundoff() *
                              std::sqrt(terms_of(*truth_, last(), inputs_, value().shape())) / input_roundoff;
  return std::max(1.0, accumulation);
}

std::vector<double> Expectation::budget() const {
  const Arithmetic& arithmetic = scenario_.arithmetic;
  if (!is_float(type())) {
    const bool requantizes = traits::quantizes(last()) && (arithmetic.requantizes || !traits::is_quantizer(last()));
    return in_levels(requantizes ? 1 : 0);
  }
  std::vector<double> budget(value().size());
  std::ranges::transform(value().values<double>(), budget.begin(), [&](double due) { return own_.of(due); });
  if (ends_in_levels()) {
    // The limit then lies half way to the next level.
    const std::vector<double> levels = in_levels(peak_of(inputs_.at(1)));
    for (std::size_t i = 0; i < budget.size(); ++i) budget[i] += 1.5 * levels[i] / thresholds::kWrongScore;
    return budget;
  }
  const double half_step =
      std::max(arithmetic.grid ? arithmetic.grid->step * (rounds_twice(work_) ? kTwoRoundings : 0.5) : 0,
               hides_grid() ? 2 * roundoff_of(Number::i8) * extent_.peak : 0);
  const double weight = weight_of_noise() / (work_.has_steps ? 1 : std::sqrt(std::max(runs_, 1)));
  for (std::size_t i = 0; i < budget.size(); ++i) {
    double drift = 0;
    for (const std::vector<double>& run : drifts_) drift = std::max(drift, std::abs(run[i]));
    // A drift is as bad as legal sums get, so the limit is twice that.
    budget[i] += (spread_.empty() ? 0 : weight * spread_[i]) + half_step + drift / 2;
  }
  return budget;
}

}  // namespace whydiff
