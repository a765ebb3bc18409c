#pragma once

#include <vector>

#include "replay/habits.h"
#include "replay/regression.h"

namespace whydiff {

class Replayer;

/// One step's error, held against the traces that habits would leave in it.
class HabitWitness {
 public:
  HabitWitness(const Replayer& replayer, const Check& step, const Habits& known);

  const Check& step() const { return *step_; }
  /// Whether the roundings that were taken for certain did not happen.
  bool lacks_known() const { return lacks_known_; }

  /// The log of the odds that the error has what these habits add to the known ones. Negative if it clearly has not,
  /// and 0 if it cannot tell.
  double evidence_for(const Habits& habits) const;
  /// A cut takes half of the last digit on average, whatever else moved the value. That is no gain: it doubles at each
  /// power of two.
  Regression::Slope slope_on_cuts() const { return regression_.slope_on(mean_cuts()); }
  /// Whether the error is at all like their trace, whatever its size.
  bool resembles(const Habits& habits, double least_share) const;

 private:
  double odds_of(const Regression::Slope& slope) const;
  bool shows_cuts() const;
  bool adds_cuts(const Habits& habits) const;
  std::vector<double> mean_cuts() const;
  std::vector<double> mean_trace_of(const Habits& habits) const;
  bool matches(const std::vector<double>& trace) const;
  double left_by(const std::vector<double>& trace) const;
  std::vector<double> trace_of(const Habits& habits) const;

  const Replayer* replayer_;
  const Check* step_;
  DeviceModel known_;
  Tensor truth_;
  std::vector<double> errors_;
  std::vector<double> known_trace_;
  Regression regression_;
  bool lacks_known_ = false;
};

}  // namespace whydiff
