#include "commands/kernel/single_steps.h"

#include "commands/kernel/thresholds.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

/// Where the sides agree, a race is unlikely, so only one state in this many is run twice.
constexpr std::int64_t kRepeatStride = 4;

/// Adds up the evidence of one state after another.
class Judge {
 public:
  Judge(const Panel& panel, Build& target, Perturber& perturber)
      : panel_(panel),
        target_(target),
        perturber_(perturber),
        layout_(panel.reference->layout()),
        squares_(layout_.size),
        counts_(layout_.size),
        clarity_(layout_.size),
        worst_(layout_.size) {
    results_.limit = panel.limit();
  }

  void examine(const SharedState& state, std::size_t count) {
    const std::vector<Sample> copies = perturber_.jittered(in_types_of(state.sample, panel_.reference->start()), count);
    const Noise noise = measure_noise(panel_, copies, perturber_);
    const Frames target = target_.step(copies);
    const bool repeats = count == 1 || states_ % kRepeatStride == 0 || has_large_error(target, noise);
    const Frames reference_again = repeats ? panel_.reference->step(copies) : noise.reference;
    const Frames target_again = repeats ? target_.step(copies) : target;
    for (std::size_t i = 0; i < copies.size(); ++i) {
      std::vector<Row> right{noise.reference.row(i), reference_again.row(i)};
      for (const Frames& other : noise.others) right.push_back(other.row(i));
      const std::vector<Row> got{target.row(i), target_again.row(i)};
      compare_repeats(right[0], right[1], noise, state.step, results_.unsteady_reference);
      compare_repeats(got[0], got[1], noise, state.step, results_.unsteady_target);
      settle(compare(right, got, noise, state.step), copies[i], right[0], noise);
    }
    for (std::size_t e = 0; e < layout_.size; ++e) {
      if (noise.total[e] > 0) clarity_[e] += std::pow(noise.size[e] / noise.total[e], 2);
    }
    ++states_;
  }

  StepResults conclude() {
    results_.scores.resize(layout_.owners());
    std::vector<Row> defects(layout_.owners());
    layout_.for_each_part([&](const Layout::Result& result, std::size_t owner, std::size_t first, std::size_t end) {
      for (std::size_t e = first; e < end; ++e) {
        const double score = std::sqrt(squares_[e] / std::max(counts_[e], 1.0));
        results_.scores[owner] = std::max(results_.scores[owner], score);
        if (score > results_.limit) results_.wrong.add(layout_, worst_[e]);
        if (is_float(result.dtype) && clarity_[e] > 0) {
          defects[owner].push_back(results_.limit / std::sqrt(clarity_[e] / states_));
        }
      }
    });
    for (const Row& own : defects) results_.smallest_defects.push_back(median(own));
    return results_;
  }

 private:
  bool has_large_error(const Frames& target, const Noise& noise) const {
    for (std::size_t i = 0; i < target.size(); ++i) {
      const Row got = target.row(i);
      const Row expected = noise.reference.row(i);
      for (std::size_t e = 0; e < layout_.size; ++e) {
        if (distance(got[e], expected[e]) > kOutlier * results_.limit * noise.inevitable[e]) return true;
      }
    }
    return false;
  }

  void compare_repeats(const Row& first, const Row& second, const Noise& noise, std::int64_t step, Faults& faults) {
    // The panel's own errors are no measure here: a race in the reference would be among them.
    const double allowed = kRepeatLimit * std::sqrt(std::max<double>(1, panel_.atomic_terms));
    for (std::size_t e = 0; e < layout_.size; ++e) {
      if (same_bits(first[e], second[e])) continue;
      results_.varies = true;
      const double difference = distance(first[e], second[e]);
      const double by_order = panel_.atomic_terms > 0 && !noise.order.empty() ? noise.order[e] : 0;
      if (difference > (is_float(layout_.result_at(e).dtype) ? std::max(allowed * noise.inevitable[e], by_order) : 0)) {
        faults.add(layout_, {e, step, first[e], second[e], difference});
      }
    }
  }

  bool is_outlier(const Witness& witness) const { return witness.weight > kOutlier * results_.limit; }

  /// Counts the ordinary errors, and gives the outlying and the gross ones whose owners are not yet convicted.
  std::vector<Witness> compare(const std::vector<Row>& right, const std::vector<Row>& got, const Noise& noise,
                               std::int64_t step) {
    std::vector<Witness> outliers;
    for (std::size_t e = 0; e < layout_.size; ++e) {
      results_.has_numbers = results_.has_numbers || std::isfinite(right[0][e]);
      if (same_bits(right[0][e], got[0][e])) {
        ++counts_[e];
        continue;
      }
      // An error must show in both runs, or it is nondeterminism; and whatever one of the panel gives is right.
      double error = HUGE_VAL;
      for (const Row& run : got) {
        for (const Row& member : right) error = std::min(error, distance(run[e], member[e]));
      }
      const double ratio = error == 0 ? 0 : std::isinf(error) ? error : error / noise.total[e];
      const Witness witness{e, step, right[0][e], got[0][e], ratio};
      const bool stands_out = is_outlier(witness) || (ratio > results_.limit && error >= noise.gross[e]);
      if (stands_out && !results_.wrong.has(layout_.owner_of(e))) {
        outliers.push_back(witness);
      } else {
        count(witness);
      }
    }
    return outliers;
  }

  /// An outlier is harmless if a nudge of the inputs makes the reference jump too. Beside a pole, or where an
  /// iteration wanders, those jumps have no typical size, so any gross one excuses any finite error.
  void settle(std::vector<Witness> outliers, const Sample& sample, const Row& expected, const Noise& noise) {
    for (const int ulps : kBoundaryNudges) {
      if (outliers.empty() || !perturber_.can_nudge()) break;
      const Row bend = bend_at(*panel_.reference, sample, expected, ulps, perturber_);
      results_.flips += static_cast<std::int64_t>(std::erase_if(outliers, [&](const Witness& outlier) {
        const double error =
            std::min(distance(outlier.expected, outlier.got), outlier.weight * noise.total[outlier.element]);
        const bool is_singular = std::isfinite(error) && bend[outlier.element] >= noise.gross[outlier.element];
        return is_singular || (is_outlier(outlier) && bend[outlier.element] >= kBoundaryShare * error);
      }));
    }
    for (const Witness& outlier : outliers) {
      count(outlier);
      if (is_outlier(outlier)) results_.wrong.add(layout_, outlier);
    }
  }

  void count(const Witness& witness) {
    squares_[witness.element] += witness.weight * witness.weight;
    ++counts_[witness.element];
    if (witness.weight > worst_[witness.element].weight) worst_[witness.element] = witness;
  }

  const Panel& panel_;
  Build& target_;
  Perturber& perturber_;
  const Layout& layout_;
  /// For each element: the sum of its squared errors over the noise, and of how many.
  Row squares_;
  Row counts_;
  /// The sum over the states of its squared size over the noise.
  Row clarity_;
  std::vector<Witness> worst_;
  std::int64_t states_ = 0;
  StepResults results_;
};

}  // namespace

StepResults judge_steps(const Panel& panel, Build& target, const Sampling& sampling, Perturber perturber) {
  Judge judge(panel, target, perturber);
  for (std::size_t i = 0; i < sampling.states.size(); ++i) {
    report_progress("Judging single steps", i, sampling.states.size());
    judge.examine(sampling.states[i], sampling.copies);
  }
  return judge.conclude();
}

}  // namespace whydiff::kernel
