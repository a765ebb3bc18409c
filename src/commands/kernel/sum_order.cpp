#include "commands/kernel/sum_order.h"

#include <algorithm>
#include <map>

#include "commands/kernel/terms.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

/// Sums of about this many terms show one that is missing, and one that went through a half.
constexpr double kShortSum = 16;
/// The values are dealt into up to this many parts, each of which is summed alone.
constexpr double kMostParts = 256;
/// Of a finer division, only this many parts are tried.
constexpr std::size_t kFewParts = 8;
/// One pair may seem to add up by chance.
constexpr int kPairsOfParts = 3;
/// Apart from its order, a result may be off by this many times the panel's noise, as one sample may.
constexpr double kNoiseMargin = kOutlier * kLimit;

/// The float buffers of one length. They are thinned alike, so that a dot product keeps its pairs.
using Group = std::vector<std::size_t>;

Row results_of(Build& build, const Sample& sample) { return build.step({&sample, 1}).row(0); }

/// Experiments in which an order can change little.
class Controls {
 public:
  Controls(const Panel& panel, Build& target, const SharedState& state, const Terms& terms, Perturber& perturber,
           StepResults& results)
      : panel_(panel),
        reference_(*panel.reference),
        target_(target),
        layout_(reference_.layout()),
        step_(state.step),
        // Unlike terms have unrelated rounding errors.
        scrambled_(perturber.jittered(state.sample, kFewParts + 1, kScramble)),
        terms_(terms),
        perturber_(perturber),
        results_(results),
        least_visible_(layout_.size, HUGE_VAL),
        is_divided_(layout_.size) {}

  void run() {
    std::map<std::int64_t, Group> groups;
    for (const std::size_t i : perturber_.buffers()) groups[scrambled_[1][i].size()].push_back(i);
    for (const auto& [length, group] : groups) try_in_parts(group);
    // What is left has terms that no zero removes, as a sum of exponentials does.
    std::vector<bool> rest = is_divided_;
    rest.flip();
    compare(
        kFewParts, [&](std::size_t i) { return scrambled_[i + 1]; }, rest, Row(layout_.size), true);
  }

  /// Whether one wrong term of the usual size would have passed.
  bool could_hide_a_term(std::size_t e) const { return 2 * least_visible_[e] * terms_.counts[e] > 1; }

 private:
  void try_in_parts(const Group& group) {
    Row draws(scrambled_[1][group[0]].size());
    for (double& draw : draws) draw = perturber_.uniform();
    const auto part = [&](double low, double high) {
      Sample sample = scrambled_[1];
      for (const std::size_t i : group) {
        Row values;
        append_values(sample[i], 0, draws.size(), values);
        for (std::size_t e = 0; e < draws.size(); ++e) values[e] = draws[e] >= low && draws[e] < high ? values[e] : 0;
        sample[i] = Tensor::from_doubles(sample[i].dtype(), sample[i].shape(), values);
      }
      return sample;
    };
    const Row expected = results_of(reference_, part(0, 0));
    const Row got = results_of(target_, part(0, 0));
    std::vector<bool> is_fair(layout_.size);
    for (std::size_t e = 0; e < layout_.size; ++e) {
      // Zeros may leave equal terms, whose order matters most.
      is_fair[e] = expected[e] == got[e];
      is_divided_[e] = is_divided_[e] || (is_fair[e] && expected[e] == 0);
    }
    const double finest = std::ceil(std::max(2.0, std::ranges::max(terms_.counts) / kShortSum));
    const auto try_division = [&](double parts, std::size_t tried) {
      const auto of_parts = [&](double i, double count) {
        return results_of(reference_, part(i / parts, (i + count) / parts));
      };
      Row interplay(layout_.size);
      for (int i = 0; i < kPairsOfParts; ++i) {
        const Row first = of_parts(i, 1);
        const Row second = of_parts(i + 1, 1);
        const Row both = of_parts(i, 2);
        for (std::size_t e = 0; e < layout_.size; ++e)
          interplay[e] = std::fmax(interplay[e], std::abs(both[e] - first[e] - second[e] + expected[e]));
      }
      compare(
          tried, [&](double i) { return part(i / parts, (i + 1) / parts); }, is_fair, interplay, tried >= parts);
    };
    try_division(std::min(finest, kMostParts), static_cast<std::size_t>(std::min(finest, kMostParts)));
    if (finest > kMostParts) try_division(finest, kFewParts);
  }

  /// `sample_at` gives samples that are like each other. If they `cover` all terms, any wrong one is among them.
  /// `interplay` is how far the result of two parts is from the sum of theirs.
  template <typename SampleAt>
  void compare(std::size_t count, const SampleAt& sample_at, const std::vector<bool>& is_judged, const Row& interplay,
               bool cover) {
    if (std::ranges::count(is_judged, true) == 0) return;
    const Sample first = sample_at(0);
    const Terms terms = measure_terms(reference_, first, perturber_);
    const Noise noise = measure_noise(panel_, perturber_.jittered(first, kFewCopies), perturber_);
    const double roundoff = reference_.format().unit_roundoff;
    for (std::size_t i = 0; i < count; ++i) {
      report_progress("Trying shorter sums", i, count);
      const Sample sample = sample_at(i);
      const Row expected = results_of(reference_, sample);
      const Row got = results_of(target_, sample);
      for (std::size_t e = 0; e < layout_.size; ++e) {
        if (!is_judged[e] || !terms_.is_long_sum(e) || !std::isfinite(expected[e]) || !std::isfinite(got[e])) continue;
        // The first part may have held few of this result's terms, or small ones.
        const double usual_term = terms_.totals[e] / terms_.counts[e];
        const double size =
            std::max({std::abs(expected[e]), kShortSum * usual_term, terms_.totals[e] / terms_.evenness[e]});
        // In a variance, say, the zeros turn into as many equal terms, which add up to about the interplay.
        const double of_zeros =
            std::min(kNoiseMargin * interplay[e], roundoff * terms_.counts[e] * std::abs(expected[e]));
        const double allowed = roundoff * terms.by_chance(e, size) + of_zeros + kNoiseMargin * noise.total[e];
        const double error = std::abs(got[e] - expected[e]);
        if (error > allowed) convict({e, step_, expected[e], got[e], results_.limit * error / allowed});
        const double whole = std::max(terms_.totals[e], noise.size[e]);
        if (cover && i == 0) least_visible_[e] = std::min(least_visible_[e], allowed / whole);
      }
    }
  }

  void convict(Witness witness) {
    double& score = results_.scores[layout_.owner_of(witness.element)];
    score = std::max(score, witness.weight);
    witness.is_from_control = true;
    results_.wrong.add(layout_, witness);
  }

  const Panel& panel_;
  Build& reference_;
  Build& target_;
  const Layout& layout_;
  std::int64_t step_;
  std::vector<Sample> scrambled_;
  const Terms& terms_;
  Perturber& perturber_;
  StepResults& results_;
  /// For each element, the least error that would have shown, as a share of its terms' total.
  Row least_visible_;
  /// Whether all its terms vanish with some group, so that the parts have tested each.
  std::vector<bool> is_divided_;
};

bool is_at_fault(const StepResults& results, std::size_t owner) {
  return results.wrong.has(owner) || results.unsteady_target.has(owner) || results.unsteady_reference.has(owner);
}

const Witness* first_witness(const StepResults& results) {
  for (const Faults* faults : {&results.wrong, &results.unsteady_target, &results.unsteady_reference}) {
    if (faults->any()) return faults->examples().data();
  }
  return nullptr;
}

}  // namespace

StepResults allow_any_order(const Panel& panel, Build& target, const Sampling& sampling, Perturber perturber,
                            StepResults strict) {
  const Witness* witness = first_witness(strict);
  if (witness == nullptr) return strict;
  const Layout& layout = panel.reference->layout();
  SharedState state = *std::ranges::find(sampling.states, witness->step, &SharedState::step);
  state.sample = in_types_of(state.sample, panel.reference->start());
  const Perturber for_same_samples = perturber;
  const Terms terms = measure_terms(*panel.reference, state.sample, perturber);
  std::vector<bool> has_sum(layout.owners());
  for (std::size_t e = 0; e < layout.size; ++e) {
    if (terms.is_long_sum(e) && is_at_fault(strict, layout.owner_of(e))) has_sum[layout.owner_of(e)] = true;
  }
  if (std::ranges::count(has_sum, true) == 0) return strict;

  Panel any_order = panel;
  any_order.terms = &terms;
  StepResults results = judge_steps(any_order, target, sampling, for_same_samples);
  const auto excuses_any = [&] {
    for (std::size_t owner = 0; owner < layout.owners(); ++owner) {
      if (has_sum[owner] && !is_at_fault(results, owner)) return true;
    }
    return false;
  };
  if (!excuses_any()) return strict;
  Controls controls(panel, target, state, terms, perturber, results);
  controls.run();
  if (!excuses_any()) return strict;

  results.smallest_defects = strict.smallest_defects;
  results.orders.resize(layout.owners());
  for (std::size_t e = 0; e < layout.size; ++e) {
    const std::size_t owner = layout.owner_of(e);
    if (!has_sum[owner] || !terms.is_long_sum(e) || is_at_fault(results, owner)) continue;
    results.scores[owner] = strict.scores[owner];
    Order& order = results.orders[owner];
    order.terms = std::max(order.terms, terms.counts[e]);
    order.could_hide_a_term = order.could_hide_a_term || controls.could_hide_a_term(e);
    results.smallest_defects[owner] =
        std::max(results.smallest_defects[owner], std::sqrt(order.terms) * panel.reference->format().unit_roundoff);
  }
  return results;
}

}  // namespace whydiff::kernel
