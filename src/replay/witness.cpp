#include "replay/witness.h"

#include <algorithm>
#include <cmath>

#include "device/rounding.h"
#include "replay/replay.h"

namespace whydiff {
namespace {

/// Of a habit's trace, for the habit to be there. A kernel that scales its operands first shares only some roundings.
constexpr double kLeastTrace = 0.25;
/// A bias that is lost has the shape of one that is cut, at hundreds of times the size.
constexpr double kMostTrace = 2;
/// In standard errors, for the one shape that was asked about.
constexpr double kSignificantAlone = 4;

std::vector<double> difference(const Tensor& a, const Tensor& b) {
  std::vector<double> values(b.size(), NAN);
  const Tensor wide = converted(a, DType::f64);
  if (a.size() == b.size())
    std::ranges::transform(wide.values<double>(), b.values<double>(), values.begin(), std::minus());
  return values;
}

/// At the ends of a grid, the error tells only where calibration put those.
std::vector<double> unclipped_errors(const std::optional<Grid>& grid, const Tensor& got, const Tensor& due) {
  std::vector<double> errors = difference(got, due);
  for (std::int64_t i = 0; grid && i < due.size(); ++i) {
    if (due.at(i) < grid->low || due.at(i) > grid->high) errors[i] = NAN;
  }
  return errors;
}

bool is_present(const Regression::Slope& slope) {
  return slope.significance() > kSignificant && slope.value > kLeastTrace && slope.value < kMostTrace;
}
bool is_absent(const Regression::Slope& slope) {
  return slope.value + kSignificant * slope.standard_error < 1 && slope.value < kLeastTrace;
}

}  // namespace

HabitWitness::HabitWitness(const Replayer& replayer, const Check& step, const Habits& known)
    : replayer_(&replayer),
      step_(&step),
      known_(known.describe({}, replayer.truth(), step.nodes)),
      truth_(evaluate(replayer.truth(), replayer.scenario(step.tensor)).tensor),
      errors_(
          unclipped_errors(replayer.step(step.tensor, known).arithmetic.grid, replayer.recorded(step.tensor), truth_)),
      known_trace_(trace_of(known)),
      regression_(truth_.values<double>(), errors_) {
  // A fault must not pass for a habit that has the same bias.
  regression_.set_aside(truth_.values<double>());
  regression_.set_aside(std::vector<double>(errors_.size(), 1));
  lacks_known_ = is_absent(regression_.slope_on(known_trace_));
  regression_.set_aside(known_trace_);
}

double HabitWitness::evidence_for(const Habits& habits) const {
  const std::vector<double> trace = trace_of(habits);
  const Regression::Slope slope = regression_.slope_on(trace);
  // Any two roundings of one size look somewhat alike, so a trace that competes with another must explain far more.
  // So must that of a few constants, which repeat in every row.
  const bool competes =
      !step_->work.multiplies || known_.operands || known_.weights || size_of(dtype_of(step_->shown.storage)) <= 2;
  if (is_present(slope) && (!competes || slope.share > 0.5)) return odds_of(slope);
  if (adds_cuts(habits) && shows_cuts()) return odds_of(regression_.slope_on(mean_trace_of(habits)));
  return matches(trace) ? 1 : is_absent(slope) ? -1 : 0;
}

bool HabitWitness::resembles(const Habits& habits, double least_share) const {
  const std::vector<double> trace = trace_of(habits);
  const Regression::Slope slope = regression_.slope_on(trace);
  return matches(trace) || (slope.significance() > kSignificant && slope.share > least_share);
}

double HabitWitness::odds_of(const Regression::Slope& slope) const {
  return -std::log(std::max(1 - slope.share, 1e-12)) * static_cast<double>(regression_.count()) / 2;
}

/// A gain that moves exact results by their whole last digit has the same shape, at twice the size.
bool HabitWitness::shows_cuts() const {
  const Regression::Slope slope = slope_on_cuts();
  return slope.significance() > kSignificantAlone && slope.value - slope.standard_error < 1.25;
}

bool HabitWitness::adds_cuts(const Habits& habits) const {
  const Habit& last = habits.adopted.back();
  return last.scope == Habit::Scope::all_steps && last.fields.rounding == Rounding::toward_zero && !known_.rounding;
}

std::vector<double> HabitWitness::mean_cuts() const {
  const FloatFormat& format = format_of(step_->shown.storage);
  std::vector<double> cuts(errors_.size());
  std::ranges::transform(truth_.values<double>(), cuts.begin(), [&](double value) {
    const double binade = std::exp2(std::floor(std::log2(std::abs(value))));
    return -std::copysign(binade * format.unit_roundoff, value);
  });
  return cuts;
}

std::vector<double> HabitWitness::mean_trace_of(const Habits& habits) const {
  std::vector<double> trace =
      difference(simulate(replayer_->truth(), replayer_->step(step_->tensor, habits)).tensor, truth_);
  std::ranges::transform(trace, mean_cuts(), trace.begin(), std::plus());
  return trace;
}

/// A few values show no slope, but they can match to two more digits.
bool HabitWitness::matches(const std::vector<double>& trace) const {
  return step_->outcome == Check::Outcome::wrong && left_by(trace) < 1e-4 * left_by(known_trace_);
}

double HabitWitness::left_by(const std::vector<double>& trace) const {
  double squares = 0;
  for (std::size_t i = 0; i < trace.size(); ++i) {
    if (std::isfinite(errors_[i] - trace[i])) squares += std::pow(errors_[i] - trace[i], 2);
  }
  return squares;
}

std::vector<double> HabitWitness::trace_of(const Habits& habits) const {
  const Scenario scenario = replayer_->step(step_->tensor, habits);
  const exact::Value value = simulate(replayer_->truth(), scenario);
  const DeviceModel& device = scenario.arithmetic.device;
  if (device.rounding != Rounding::toward_zero) return difference(value.tensor, truth_);
  return difference(rounded_by(value.tensor, number_of(scenario.arithmetic.storage_of(value.type)), device), truth_);
}

}  // namespace whydiff
