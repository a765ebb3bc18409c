#include "commands/kernel/terms.h"

#include <algorithm>

namespace whydiff::kernel {
namespace {

constexpr double kFewestTerms = 8;
/// Each level halves this many times fewer values than the one before.
constexpr double kLevelRatio = 4;
constexpr std::size_t kTrialsOfLevel = 16;
/// A plain loop over N terms is off by about sqrt(N) / 4 roundings of their total. This leaves room for the worst of
/// many results, and for terms that are not counted exactly.
constexpr double kChanceMargin = 4;

Sample with_some_halved(Sample sample, double share, Perturber& perturber) {
  for (const std::size_t i : perturber.buffers()) {
    Row values;
    append_values(sample[i], 0, sample[i].size(), values);
    const auto gap = [&] { return std::floor(std::log1p(-perturber.uniform()) / std::log1p(-share)); };
    for (auto e = static_cast<std::size_t>(gap()); e < values.size(); e += 1 + static_cast<std::size_t>(gap())) {
      values[e] /= 2;
    }
    sample[i] = Tensor::from_doubles(sample[i].dtype(), sample[i].shape(), values);
  }
  return sample;
}

/// Zeros add nothing, however they are ordered.
double count_nonzero(const Sample& sample, const Perturber& perturber) {
  Row values;
  for (const std::size_t i : perturber.buffers()) append_values(sample[i], 0, sample[i].size(), values);
  return static_cast<double>(std::ssize(values) - std::ranges::count(values, 0.0));
}

/// For a kernel that makes its own terms: as many as the case's largest count or buffer, shared among the results.
double guess_count(const Sample& sample, const Layout& layout, std::int64_t work_items) {
  auto most = static_cast<double>(work_items);
  for (const Tensor& argument : sample) {
    const bool is_count = argument.size() == 1 && !is_float(argument.dtype());
    most = std::max(most, is_count ? std::min(argument.at(0), double{kMostValues}) : argument.size());
  }
  return most / layout.size;
}

Row norms_of(Build& reference, const Sample& sample, Perturber& perturber) {
  const Frames frames = reference.step(perturber.jittered(sample, kFewCopies + 1));
  Row norms(reference.layout().size);
  for (std::size_t i = 2; i < frames.size(); ++i) {
    const Row before = frames.row(i - 1);
    const Row now = frames.row(i);
    for (std::size_t e = 0; e < norms.size(); ++e) {
      if (std::isfinite(now[e] - before[e])) norms[e] += std::pow(now[e] - before[e], 2);
    }
  }
  for (double& norm : norms) norm = norm_of_terms(std::sqrt(norm / (kFewCopies - 1)));
  return norms;
}

}  // namespace

bool Terms::is_long_sum(std::size_t element) const { return counts[element] >= kFewestTerms; }

double Terms::worst_case(std::size_t element, double size, double norm) const {
  return is_long_sum(element) ? counts[element] * std::max(size, evenness[element] * norm) : 0;
}

double Terms::by_chance(std::size_t element, double size) const {
  return kChanceMargin * std::sqrt(std::max(counts[element], kFewestTerms)) * std::max(size, totals[element]);
}

Terms measure_terms(Build& reference, const Sample& sample, Perturber& perturber) {
  const Layout& layout = reference.layout();
  const Row unchanged = reference.step({&sample, 1}).row(0);
  const double values = count_nonzero(sample, perturber);
  Terms terms{Row(layout.size), Row(layout.size), Row(layout.size)};
  // A result of N terms changes in nearly every trial down to a share of 1 / N, and then in hardly any. So the levels
  // at which it changes count the digits of N.
  Row levels(layout.size);
  for (int level = 1; std::pow(kLevelRatio, level - 2) <= values; ++level) {
    const double share = std::pow(kLevelRatio, -level);
    Row changed(layout.size);
    Row changes(layout.size);
    for (std::size_t trial = 0; trial < kTrialsOfLevel; ++trial) {
      const Sample halved = with_some_halved(sample, share, perturber);
      const Row now = reference.step({&halved, 1}).row(0);
      for (std::size_t e = 0; e < layout.size; ++e) {
        if (same_bits(now[e], unchanged[e]) || !std::isfinite(now[e] - unchanged[e])) continue;
        changed[e] += 1.0 / kTrialsOfLevel;
        changes[e] += std::abs(now[e] - unchanged[e]) / kTrialsOfLevel;
      }
    }
    for (std::size_t e = 0; e < layout.size; ++e) {
      levels[e] += changed[e];
      // Where only one or two terms are halved at a time, they do not cancel.
      if (changed[e] >= 0.5) terms.totals[e] = std::max(terms.totals[e], 2 * changes[e] / share);
    }
    if (std::ranges::max(changed) == 0) break;
  }

  const Row norms = norms_of(reference, sample, perturber);
  const double guess = perturber.buffers().empty() ? guess_count(sample, layout, reference.work_items()) : 0;
  for (std::size_t e = 0; e < layout.size; ++e) {
    if (!is_float(layout.result_at(e).dtype) || !std::isfinite(unchanged[e])) continue;
    terms.counts[e] = std::max(guess, std::min(std::pow(kLevelRatio, levels[e]), values));
    // Halving a value is no small change, so a result that is not linear in it would seem to have larger terms.
    terms.totals[e] = std::clamp(terms.totals[e], norms[e], std::sqrt(std::max(terms.counts[e], 1.0)) * norms[e]);
    terms.evenness[e] = norms[e] > 0 ? terms.totals[e] / norms[e] : 1;
  }
  return terms;
}

}  // namespace whydiff::kernel
