#pragma once

#include "causes/ranking.h"
#include "commands/fix/quantized/scheme.h"
#include "findings/options.h"

namespace whydiff::requantize {

/// The changes that could be made to a twin, in the order of the error that each removes for its cost.
class Course {
 public:
  /// Measures each quantizer's share on one sample. Those that `saturate` are narrowed before anything else, and with
  /// `must_be_narrow` so is any other whose weights change.
  Course(const Scheme& scheme, const TensorMap& inputs, const Remedies& allowed, const std::set<std::size_t>& saturate,
         bool must_be_narrow, const Options& options);

  /// Keeps the first steps, measures the shares that are left after them on this sample, and orders the rest anew.
  /// Large errors hide the small ones, and each sample shows only some.
  void refine(std::size_t steps, const TensorMap& inputs);

  std::size_t size() const { return steps_.size(); }
  /// How many of the first leave every tensor its width.
  std::size_t free_steps() const;
  /// The others are of the first so many steps.
  Plan plan(std::size_t steps) const;
  /// In proportion to the square of the error.
  double expected_square(std::size_t steps) const;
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
    /// As it is, on the first sample.
    Cost cost;
    std::optional<QuantizerHarm> harm;
  };
  struct Step {
    std::size_t quantizer;
    std::size_t rung;
    /// Once it is taken.
    double cost;
  };

  /// By the quantizer.
  std::vector<std::size_t> rungs_after(std::size_t steps) const;
  Prices prices_after(std::size_t steps) const;
  void add_steps();

  const Scheme& scheme_;
  const Options& options_;
  std::vector<Ladder> ladders_;
  std::optional<Prices> prices_;
  std::vector<Step> steps_;
  std::size_t last_refined_ = 0;
};

}  // namespace whydiff::requantize
