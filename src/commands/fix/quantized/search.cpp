#include "commands/fix/quantized/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/progress.h"

namespace whydiff::requantize {
namespace {

/// The worst of a few samples is seldom further than this from the next one's error.
constexpr double kMargin = 1.25;
/// A rare input is further off, so up to this share of the cost is spent on a wider margin.
constexpr double kSpentOnRoom = 0.1;
constexpr double kWidestMargin = 2;
/// One or two samples may all be easy ones.
constexpr double kMarginOfFewSamples = 1.5;
constexpr std::size_t kFewSamples = 2;
/// The others are run only on a variant that these pass.
constexpr std::size_t kSamplesWatched = 2;
/// A saving of less than this share is not worth another trial.
constexpr double kLeastSaving = 0.02;
/// Each takes as long as the first ranking. One more is kept for a sample that fails at the end.
constexpr int kMostRefinements = 3;
/// Shares tell how to make the error this many times smaller, and no more.
constexpr double kFurthestTrusted = 5;
constexpr double kNearAim = 1.5;

}  // namespace

Search::Search(const Scheme& scheme, Course& course, Yardstick& yardstick, std::vector<std::size_t> samples,
               const exact::Hooks& hooks, const Accuracy& as_it_is)
    : scheme_(scheme), course_(course), yardstick_(yardstick), samples_(std::move(samples)), hooks_(hooks) {
  results_[0][samples_[0]] = as_it_is;
}

Accuracy Search::accuracy(std::size_t steps) const {
  Accuracy all;
  for (const auto& [sample, one] : results_.at(steps)) all.add(one);
  return all;
}

bool Search::meets(std::size_t steps, double aim, std::size_t sample_count) {
  std::map<std::size_t, Accuracy>& known = results_[steps];
  std::optional<Model> model;
  for (auto sample = samples_.begin(); sample != samples_.end() && sample - samples_.begin() < sample_count; ++sample) {
    if (!known.contains(*sample)) {
      report_progress(
          fmt::format("trial {}, with {}", abandoned_.size() + results_.size() - 1, counted(steps, "change")));
      if (!model) model = with_graph(scheme_.models.twin, scheme_.variant(course_.plan(steps)).revision.graph);
      known[*sample] = yardstick_.judge(*sample, yardstick_.run(*model, *sample, hooks_));
    }
    if (known.at(*sample).strain <= aim) continue;
    std::rotate(samples_.begin(), sample, sample + 1);
    return false;
  }
  return true;
}

std::size_t Search::guess_from(std::size_t steps, double aim) const {
  const double wanted = course_.expected_square(steps) * std::pow(aim / accuracy(steps).strain, 2);
  std::size_t guess = 0;
  while (guess < course_.size() && course_.expected_square(guess) > wanted) ++guess;
  return guess;
}

std::size_t Search::with_cheap_room(std::size_t steps) const {
  const std::size_t most = guess_from(steps, 1 / kWidestMargin);
  const double budget = (1 + kSpentOnRoom) * course_.cost(steps);
  while (steps < most && course_.cost(steps + 1) <= budget) ++steps;
  return steps;
}

void Search::refine(std::size_t steps) {
  ++refinements_;
  for (auto later = results_.upper_bound(steps); later != results_.end(); later = results_.erase(later))
    abandoned_.push_back({course_.cost(later->first), accuracy(later->first).level, accuracy(later->first).passes()});
  course_.refine(steps, yardstick_.inputs(samples_[0]));
}

/// Goes as far as the shares can be trusted, and measures them again, until the aim is in sight.
std::size_t Search::approach(double aim) {
  std::size_t too_few = 0;
  const std::size_t free_steps = course_.free_steps();
  while (refinements_ < kMostRefinements) {
    const double halfway = std::max({accuracy(too_few).strain / kFurthestTrusted,
                                     std::min(kNearAim * aim, std::sqrt(aim * accuracy(too_few).strain))});
    // Remedies may help each other beyond what is expected, so all that cost next to nothing are tried first.
    const std::size_t steps = too_few < free_steps
                                  ? (too_few == 0 ? std::min(free_steps, guess_from(0, aim)) : free_steps)
                                  : guess_from(too_few, halfway);
    if (steps <= too_few || steps == course_.size() || meets(steps, aim, kSamplesWatched)) break;
    too_few = steps;
    if (too_few >= free_steps) refine(steps);
    if (refinements_ > 1 && accuracy(steps).strain < kNearAim * aim) break;
  }
  return too_few;
}

std::optional<std::size_t> Search::fewest_steps(double aim) {
  std::size_t too_few = approach(aim);
  std::size_t last = too_few;
  // Those that the watched samples pass, the fewest last.
  std::vector<std::size_t> enough;
  if (const auto passed = results_.upper_bound(too_few); passed != results_.end()) enough.push_back(passed->first);
  // Where guesses keep falling short, they go ever further.
  std::size_t least_stride = 1;
  while (too_few < course_.size()) {
    const std::size_t gap = enough.empty() ? 0 : enough.back() - too_few;
    const bool is_settled = gap == 1 || (gap > 4 && course_.cost(enough.back()) - course_.cost(too_few) <
                                                        kLeastSaving * (1 + course_.cost(too_few)));
    if (is_settled) {
      const std::size_t roomy = with_cheap_room(enough.back());
      const std::size_t chosen = meets(roomy, aim, kSamplesWatched) ? roomy : enough.back();
      if (meets(chosen, aim, samples_.size())) return chosen;
      last = too_few = chosen;
      std::erase_if(enough, [&](std::size_t steps) { return steps <= chosen; });
      // The sample that failed has troubles of its own.
      if (refinements_ <= kMostRefinements && too_few < course_.size()) {
        refine(too_few);
        enough.clear();
        least_stride = 1;
      }
      continue;
    }
    const std::size_t inset = std::max<std::size_t>(gap / 4, 1);
    last = enough.empty() ? std::min(std::max(guess_from(last, aim), too_few + least_stride), course_.size())
                          : std::clamp(guess_from(last, aim), too_few + inset, enough.back() - inset);
    if (meets(last, aim, kSamplesWatched)) {
      enough.push_back(last);
    } else {
      too_few = last;
      least_stride *= 2;
    }
  }
  return std::nullopt;
}

std::size_t Search::run(double most_strain) {
  const double margin = samples_.size() <= kFewSamples ? kMarginOfFewSamples : kMargin;
  if (const std::optional<std::size_t> steps = fewest_steps(std::min(1 / margin, most_strain))) return *steps;
  // Without that room, as much as there is.
  const auto strain_of = [&](const auto& entry) { return accuracy(entry.first).strain; };
  for (;;) {
    const auto& [steps, known] = *std::ranges::min_element(results_, {}, strain_of);
    if (known.size() == samples_.size()) return steps;
    meets(steps, HUGE_VAL, samples_.size());
  }
}

std::vector<TriedVariant> Search::tried(std::size_t chosen) const {
  std::vector<TriedVariant> all = abandoned_;
  for (const auto& [steps, known] : results_)
    all.push_back({course_.cost(steps), accuracy(steps).level, accuracy(steps).passes(), steps == chosen});
  std::ranges::stable_sort(all, {}, &TriedVariant::cost);
  return all;
}

}  // namespace whydiff::requantize
