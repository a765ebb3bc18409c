#include "decoders/logits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "exact/curves.h"
#include "exact/scalar.h"

namespace whydiff::generation {
namespace {

using Logarithms = std::span<const double>;

constexpr std::size_t kLikeliestKept = 32;
constexpr std::size_t kOthersKept = 224;
/// No model's logits lie so far apart, except where it masks tokens.
constexpr double kMasked = -1e4;

std::vector<double> probabilities_of(Logarithms logarithms) {
  std::vector<double> values(logarithms.begin(), logarithms.end());
  exact::curves().exp(values);
  return values;
}

/// Then neither is further from anything than the other.
bool are_both_nan(Logarithms reference, Logarithms target) { return std::isnan(reference[0]) && std::isnan(target[0]); }

double divergence(Logarithms reference, Logarithms target) {
  if (are_both_nan(reference, target)) return NAN;
  const std::vector<double> probabilities = probabilities_of(reference);
  double sum = 0;
  for (std::size_t i = 0; i < reference.size(); ++i)
    sum += probabilities[i] == 0 ? 0 : probabilities[i] * (reference[i] - target[i]);
  return std::isnan(sum) ? HUGE_VAL : std::max(sum, 0.0);
}

double centred_error(Logarithms reference, Logarithms target) {
  if (are_both_nan(reference, target)) return 0;
  double count = 0;
  double mean = 0;
  double mean_error = 0;
  const auto counts = [&](std::size_t i) { return !(reference[i] < kMasked && target[i] < kMasked); };
  for (std::size_t i = 0; i < reference.size(); ++i) {
    if (!counts(i)) continue;
    count += 1;
    mean += reference[i];
    mean_error += target[i] - reference[i];
  }
  double signal = 0;
  double noise = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    if (!counts(i)) continue;
    signal += std::pow(reference[i] - mean / count, 2);
    noise += std::pow(target[i] - reference[i] - mean_error / count, 2);
  }
  return noise == 0 ? 0 : std::isfinite(noise + signal) ? std::sqrt(noise / signal) : HUGE_VAL;
}

/// With one more value, for all the tokens that are not among these.
std::vector<double> with_rest(std::vector<double> logarithms) {
  constexpr double kLeastRest = 1e-12;
  const std::vector<double> probabilities = probabilities_of(logarithms);
  logarithms.push_back(std::log(std::max(1 - std::reduce(probabilities.begin(), probabilities.end()), kLeastRest)));
  return logarithms;
}

}  // namespace

Distribution::Distribution(const Tensor& logits, std::optional<std::int64_t> row) : logarithms_(logits.shape().back()) {
  const std::int64_t first = row.value_or(logits.size() / std::ssize(logarithms_) - 1) * std::ssize(logarithms_);
  convert_elements(logits.dtype(), logits.data() + first * size_of(logits.dtype()), DType::f64,
                   reinterpret_cast<std::byte*>(logarithms_.data()), std::ssize(logarithms_));
  exact::log_softmax_in_place(logarithms_, {});
  if (std::ranges::any_of(logarithms_, [](double value) { return std::isnan(value); }))
    std::ranges::fill(logarithms_, NAN);
}

bool Distribution::is_valid() const { return !std::isnan(logarithms_[0]); }

std::int64_t Distribution::choice() const { return std::ranges::max_element(logarithms_) - logarithms_.begin(); }

Sketch::Sketch(const Distribution& distribution) {
  const Logarithms all = distribution.logarithms();
  std::vector<std::int32_t> ranked(distribution.is_valid() ? all.size() : 0);
  std::iota(ranked.begin(), ranked.end(), 0);
  tokens_.resize(std::min(kLikeliestKept, ranked.size()));
  std::ranges::partial_sort_copy(ranked, tokens_, [&](std::int32_t a, std::int32_t b) { return all[a] > all[b]; });
  for (std::size_t i = 0; i < kOthersKept; ++i)
    tokens_.push_back(static_cast<std::int32_t>(i * all.size() / kOthersKept));
  std::ranges::sort(tokens_);
  tokens_.erase(std::unique(tokens_.begin(), tokens_.end()), tokens_.end());
  logarithms_ = same_part_of(distribution);
}

std::vector<double> Sketch::same_part_of(const Distribution& other) const {
  std::vector<double> part(tokens_.size());
  std::ranges::transform(tokens_, part.begin(), [&](std::int32_t token) { return other.logarithms()[token]; });
  return part;
}

double Sketch::error_of(const Distribution& other) const { return centred_error(logarithms_, same_part_of(other)); }

double Sketch::kl_against(const Distribution& other) const {
  return divergence(with_rest(logarithms_), with_rest(same_part_of(other)));
}

StepResult compare(const Distribution& reference, const Distribution& target) {
  const Logarithms expected = reference.logarithms();
  const std::int64_t own = reference.choice();
  const std::int64_t other = target.choice();
  return {own,
          other,
          divergence(expected, target.logarithms()),
          centred_error(expected, target.logarithms()),
          std::exp(expected[own]),
          std::exp(expected[other])};
}

}  // namespace whydiff::generation
