#include "replay/unrecorded.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "core/loss.h"
#include "device/rounding.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

/// Where ONNX Runtime's converter clamps a constant that f16 cannot hold.
constexpr double kLowClamp = 1e4;

/// One more rounding makes 1.4 times the scatter.
constexpr double kClearlyMore = 1.1;

/// Inf if NaN or Inf is misplaced.
double squared_error(const Expectation& expectation, const Tensor& got) {
  const std::optional<Metrics> metrics = measure_alike(expectation.biased_value(), got);
  return metrics && metrics->non_finite_mismatches == 0 ? metrics->rms * metrics->rms : HUGE_VAL;
}

double scatter_from(const Expectation& expectation, const Failure& failure) {
  Tensor errors = rounded_to(failure.got, DType::f64);
  std::ranges::transform(errors.values<double>(), expectation.value().values<double>(),
                         errors.writable<double>().begin(), std::minus());
  return scatter_of(failure.expectation.value().values<double>(), errors.values<double>());
}

/// A wider budget must not excuse a bias that is still there, nor must roundings that left no trace.
bool explains_bias(const Expectation& other, const Failure& failure) {
  return squared_error(other, failure.got) <= squared_error(failure.expectation, failure.got) / 2 &&
         !(scatter_from(other, failure) > kClearlyMore * scatter_from(failure.expectation, failure));
}

}  // namespace

std::optional<Check> check_as(Truth& truth, const Failure& failure, const Scenario& scenario) {
  try {
    Expectation expectation(truth, scenario);
    const bool is_biased = failure.assessment.bias && failure.assessment.bias->share > 0.5;
    if (is_biased && !explains_bias(expectation, failure)) return std::nullopt;
    // The plain budget serves too, unless the scenario changes the scale of the result.
    Assessment assessment = assess(failure.expectation, expectation.value(), failure.got);
    if (!assessment.acceptable() || failure.assessment.bias) assessment = assess(expectation, failure.got, Care::quick);
    // A fusion computes the recorded inputs anew. If their kernel is wrong, it is as wrong there, but rounds otherwise.
    const bool starts_earlier = scenario.nodes.size() > failure.expectation.scenario().nodes.size();
    if (!assessment.acceptable() && starts_earlier && !failure.assessment.bias)
      assessment = assess(expectation, failure.expectation.value(), failure.got);
    if (!assessment.acceptable()) return std::nullopt;
    Check check = cleared(failure, assessment.score);
    check.roundings.reset();
    return check;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

namespace {

/// Stores all that a step reads and makes, and notes what does not fit.
class Storing {
 public:
  Storing(Truth& truth, const Scenario& plain, const DeviceModel& device, double clamp)
      : truth_(truth), scenario_(plain), device_(device), clamp_(clamp) {
    const Node* last = &truth.node(plain.nodes.back());
    scenario_.hooks.on_input = [this](const Node& node, std::size_t position, const exact::Value& value) {
      return traits::is_setting(node, position) ? value : store(node.inputs[position], value);
    };
    scenario_.hooks.on_output = [this, last](const Node& node, std::size_t position, const exact::Value& value) {
      return &node == last ? value : store(node.outputs[position], value);
    };
    if (device.accumulator == Number::f16) {
      scenario_.hooks.sums.totals = [this](std::span<double> sums) { hold_in_range(sums); };
      if (device.order == SumOrder::sequential) scenario_.hooks.sums.partials = scenario_.hooks.sums.totals;
    }
  }

  std::optional<Check> check(const Failure& failure) {
    std::optional<Check> check = device_.order == SumOrder::sequential ? check_beside_overflows(failure) : std::nullopt;
    if (!check) check = check_as(truth_, failure, scenario_);
    if (device_.accumulator != failure.expectation.scenario().arithmetic.device.accumulator && !sum_overflowed_)
      return std::nullopt;
    // A grid that spans the true mask is so coarse that it would take zero for a clamped one.
    if (lost_constant_ && scenario_.arithmetic.stores_integers() && peak_of(failure.got) < kLowClamp / 2)
      return std::nullopt;
    if (check) complete(*check);
    return check;
  }
  bool clamped() const { return lost_constant_ && device_.constants != LargeConstants::overflow; }
  bool met(Cause cause) const { return std::ranges::count(events_, cause, &RangeEvent::cause) > 0; }

 private:
  /// What is left of a product whose partial sums overflow depends on the order of its terms, but is never nearly
  /// right.
  std::optional<Check> check_beside_overflows(const Failure& failure) {
    if (!failure.expectation.work().multiplies || !is_float(failure.expectation.type())) return std::nullopt;
    const Tensor overflowed = simulate(truth_, scenario_).tensor;
    if (!sum_overflowed_ || overflowed.size() != failure.got.size()) return std::nullopt;
    Tensor mended = rounded_to(failure.got, DType::f64);
    for (std::int64_t i = 0; i < mended.size(); ++i) {
      const double due = failure.expectation.value().at(i);
      const bool is_ruined = !(std::abs(mended.at(i) - due) < std::abs(due) / 2);
      if (is_ruined && !std::isfinite(overflowed.at(i))) mended.writable<double>()[i] = due;
    }
    return check_as(truth_, {failure.expectation, failure.assessment, mended}, failure.expectation.scenario());
  }

  /// Adds what the device's losses were, and what they show of it.
  void complete(Check& check) const {
    check.events.insert(check.events.begin(), events_.begin(), events_.end());
    if (sum_overflowed_) {
      check.events.insert(check.events.begin(), {Cause::overflow, check.tensor, DType::f16, true});
      check.shown.accumulator = Number::f16;
    }
    if (device_.subnormals) check.shown.subnormals = device_.subnormals;
    if (lost_constant_) check.shown.constants = device_.constants.value_or(LargeConstants::clamped);
    if (device_.overflow == Overflow::saturates) check.shown.overflow = Overflow::saturates;
  }

  exact::Value store(const std::string& name, const exact::Value& value) {
    if (value.sequence || !is_float(value.type) || truth_.folded.contains(name)) return value;
    const bool is_constant = is_weight(truth_, name);
    // What an integer device does not quantize, such as a mask, it holds in f16.
    const DType storage = is_constant && scenario_.arithmetic.stores_integers()
                              ? DType::f16
                              : scenario_.arithmetic.storage_of(value.type);
    Tensor stored = rounded_to(value.tensor, DType::f64);
    const std::span<double> values = stored.writable<double>();
    const FloatFormat& format = format_of(storage);
    const bool is_new = std::ranges::count(events_, name, &RangeEvent::tensor) == 0;
    for (const auto& [range, cause] :
         {std::pair(Range::too_large, Cause::overflow), {Range::too_small, Cause::underflow}}) {
      if (!is_new || std::ranges::none_of(values, [&, lost = range](double v) { return range_of(v, format) == lost; }))
        continue;
      events_.push_back({cause, name, storage});
      lost_constant_ = lost_constant_ || (is_constant && cause == Cause::overflow);
    }
    if (is_constant && device_.constants != LargeConstants::overflow) {
      const double limit = std::min(clamp_, format.largest);
      for (double& v : values) v = range_of(v, format) == Range::too_large ? std::copysign(limit, v) : v;
    }
    round_values(values, number_of(storage), device_);
    return {stored, value.type};
  }

  /// The digits that a sum loses are in the budget.
  void hold_in_range(std::span<double> sums) {
    const FloatFormat& format = format_of(DType::f16);
    for (double& sum : sums) {
      if (std::abs(sum) <= format.largest || range_of(sum, format) != Range::too_large) continue;
      sum = std::copysign(device_.overflow == Overflow::saturates ? format.largest : HUGE_VAL, sum);
      sum_overflowed_ = true;
    }
  }

  Truth& truth_;
  Scenario scenario_;
  DeviceModel device_;
  double clamp_;
  std::vector<RangeEvent> events_;
  bool lost_constant_ = false;
  std::atomic<bool> sum_overflowed_ = false;
};

/// Each description, and each again with these fields changed in turn.
void vary(std::vector<DeviceModel>& devices, std::initializer_list<DeviceModel> changes) {
  for (const DeviceModel& device : std::vector(devices)) {
    for (const DeviceModel& change : changes) devices.push_back(overlaid(device, change));
  }
}

}  // namespace

std::optional<Check> check_with_all_stored(Truth& truth, const Failure& failure) {
  const Scenario& plain = failure.expectation.scenario();
  std::vector<DeviceModel> devices{plain.arithmetic.device};
  for (std::size_t i = 0; i < devices.size(); ++i) {
    Storing storing(truth, plain, devices[i], HUGE_VAL);
    std::optional<Check> check = storing.check(failure);
    if (!check && storing.clamped()) check = Storing(truth, plain, devices[i], kLowClamp).check(failure);
    if (check) return check;
    if (i > 0) continue;
    // These losses are simulated exactly and are reported if they do harm, so they need no like step to share them.
    if (storing.met(Cause::underflow)) vary(devices, {{.subnormals = Subnormals::flushed}});
    if (storing.met(Cause::overflow))
      vary(devices, {{.constants = LargeConstants::overflow}, {.overflow = Overflow::saturates}});
    const bool has_non_finite = failure.assessment.count(Mark::non_finite) > 0;
    if (failure.expectation.work().terms <= 1 || (failure.expectation.storage() != DType::f16 && !has_non_finite))
      continue;
    devices.push_back(overlaid(devices[0], {.accumulator = Number::f16}));
    devices.push_back(overlaid(devices.back(), {.overflow = Overflow::saturates}));
    devices.push_back(overlaid(devices[0], {.accumulator = Number::f16, .order = SumOrder::sequential}));
  }
  return std::nullopt;
}

}  // namespace whydiff
