#pragma once

#include "commands/fix/quantized/scheme.h"

namespace whydiff::requantize {

/// The changes that could be made to a twin, in the order of the error that each removes for its cost.
class Course {
 public:
  /// Measures each quantizer's share on one sample. Those that `saturate` are narrowed before anything else, and with
  /// `must_be_narrow` so is any other whose weights change.
  Course(const Scheme& scheme, const TensorMap& inputs, const Remedies& allowed, const std::set<std::size_t>& saturate,
         bool must_be_narrow, double timeout, std::int64_t memory);

  std::size_t size() const { return steps_.size(); }
  /// The others are of the first so many steps.
  Plan plan(std::size_t steps) const;
  /// In proportion to the square of the error.
  double expected_square(std::size_t steps) const { return steps == 0 ? first_square_ : steps_[steps - 1].square; }
  double cost(std::size_t steps) const { return steps == 0 ? 0 : steps_[steps - 1].cost; }
  Footprint footprint(std::size_t steps) const;
  std::vector<QuantizerRow> ranking(std::size_t steps) const;

 private:
  struct Rung {
    Setting setting;
    /// Of the outputs' error.
    double square = 0;
  };
  struct Ladder {
    /// The first is the quantizer as it is.
    std::vector<Rung> rungs;
    bool is_measured_alone = false;
    std::optional<Harm> harm;
  };
  struct Step {
    std::size_t quantizer;
    Setting setting;
    /// Both once it is taken.
    double square;
    double cost;
  };

  void order_steps(Prices prices);

  const Scheme& scheme_;
  std::vector<Ladder> ladders_;
  std::optional<Prices> prices_;
  std::vector<Step> steps_;
  double first_square_ = 0;
};

}  // namespace whydiff::requantize
