#pragma once

#include <span>
#include <vector>

#include "core/tensor.h"
#include "findings/generation_results.h"

namespace whydiff::generation {

/// One step's probabilities.
class Distribution {
 public:
  /// A row of logits, by default the last.
  explicit Distribution(const Tensor& logits, std::optional<std::int64_t> row = std::nullopt);

  /// False if a logit is NaN or +Inf, so that no token can be chosen.
  bool is_valid() const;
  std::int64_t choice() const;
  /// Of the probabilities.
  std::span<const double> logarithms() const { return logarithms_; }

 private:
  std::vector<double> logarithms_;
};

/// A few tokens' part of a Distribution. A whole one takes more memory than a token's share of the cache.
class Sketch {
 public:
  /// The likeliest tokens, and others from all over the vocabulary.
  explicit Sketch(const Distribution& distribution);

  /// As in StepResult, with the sketch as the reference. All other tokens count as one, which can only lower the KL.
  double error_of(const Distribution& other) const;
  double kl_against(const Distribution& other) const;

 private:
  std::vector<double> same_part_of(const Distribution& other) const;

  std::vector<std::int32_t> tokens_;
  std::vector<double> logarithms_;
};

/// Without its layers.
StepResult compare(const Distribution& reference, const Distribution& target);

}  // namespace whydiff::generation
