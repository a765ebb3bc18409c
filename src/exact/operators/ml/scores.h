#pragma once

// What trees, linear models and support vector machines share: their input, and the way from scores to results.

#include <vector>

#include "exact/registry.h"

namespace whydiff::exact {

/// Numbered as TreeEnsemble numbers them.
enum class Transform : std::uint8_t { none, softmax, logistic, softmax_zero, probit };

/// The first input as [samples, features]. A vector is one sample.
Reals samples_of(const Call& call);
/// The attribute, or the one whose name ends in _as_tensor. Empty if both are absent.
std::vector<double> reals_attribute(const Call& call, const std::string& name);

Transform transform_of(const Call& call);
/// Transforms each row of the scores, which become output number `output`.
void transform_rows(const Call& call, Transform transform, Index output, Reals& scores);
/// The scores of both classes, from a column that holds the second one's: a probability, or else a margin.
Reals with_first_class(const Reals& second, bool is_probability);
/// Whether a lone score that may be negative, and is not transformed, is taken for a probability.
bool reads_margin_as_probability(const Call& call);

/// Each sample's class, by its position among the labels.
struct Decisions {
  explicit Decisions(Index samples) : classes(Integers::zeros({samples})), is_close(Integers::zeros({samples})) {}

  Integers classes;
  /// Where rounding can make another class win.
  Integers is_close;
};

/// How far a sum of this many terms, whose sizes add up to `size`, may be off in f32.
double rounding_of_sum(Index terms, double size);
/// The first class whose score is within its sample's `rounding` of the best.
Decisions best_classes(const Reals& scores, const std::vector<double>& rounding);

Index class_count(const Call& call);
/// A classifier's two outputs. Labels that are strings are left out.
Outputs classified(const Call& call, const Decisions& decisions, const Reals& scores);

}  // namespace whydiff::exact
