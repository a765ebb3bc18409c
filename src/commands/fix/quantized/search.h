#pragma once

#include "commands/fix/quantized/course.h"
#include "commands/fix/quantized/yardstick.h"

namespace whydiff::requantize {

/// Finds how much of a course is needed, by running the variants along it on exact.
class Search {
 public:
  /// The first of the `samples` is the hardest known.
  Search(const Scheme& scheme, Course& course, Yardstick& yardstick, std::vector<std::size_t> samples,
         const exact::Hooks& hooks, const Accuracy& as_it_is);

  /// The fewest steps that meet the requirement on every sample, with room for other inputs if that can be had. If
  /// none do, those that came nearest.
  std::size_t run(double most_strain);
  /// On the samples that it was tried on.
  Accuracy accuracy(std::size_t steps) const;
  std::vector<TriedVariant> tried(std::size_t chosen) const;

 private:
  /// Gives steps that are too few.
  std::size_t approach(double aim);
  std::optional<std::size_t> fewest_steps(double aim);
  /// Stops at the first sample that misses the aim, which is then tried first.
  bool meets(std::size_t steps, double aim, std::size_t sample_count);
  std::size_t with_cheap_room(std::size_t steps) const;
  void refine(std::size_t steps);
  std::size_t guess_from(std::size_t steps, double aim) const;

  const Scheme& scheme_;
  Course& course_;
  Yardstick& yardstick_;
  std::vector<std::size_t> samples_;
  const exact::Hooks& hooks_;
  int refinements_ = 0;
  /// Those of a course that has changed since.
  std::vector<TriedVariant> abandoned_;
  /// By the steps, and then by the sample.
  std::map<std::size_t, std::map<std::size_t, Accuracy>> results_;
};

}  // namespace whydiff::requantize
