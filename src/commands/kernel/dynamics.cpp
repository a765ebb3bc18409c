#include "commands/kernel/dynamics.h"

#include <algorithm>
#include <set>

#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {
namespace {

/// A run is cut into at least this many stretches, after each of which the perturbation is scaled back.
constexpr std::int64_t kFewestStretches = 100;
/// And contraction alone does not cut it into more than this many.
constexpr std::int64_t kMostStretches = 1000;
/// Eight ulps of a float.
constexpr double kSettlingPerturbation = 0x1p-20;

/// Calls visit(owner, element) for each element of a float state.
template <typename Visit>
void for_each_float_state(const Layout& layout, const Visit& visit) {
  layout.for_each_part([&](const Layout::Result& result, std::size_t owner, std::size_t first, std::size_t end) {
    for (std::size_t e = first; e < end && result.is_float_state(); ++e) visit(owner, e);
  });
}

/// A run and a twin beside it, whose distance is scaled back whenever it is measured (Benettin's method).
class Twins {
 public:
  Twins(Build& build, const Row& scales, bool coupled, Perturber& perturber)
      : build_(build),
        layout_(build.layout()),
        scales_(scales),
        coupled_(coupled),
        perturber_(perturber),
        roundoff_(build.format().unit_roundoff),
        state_(build.start()),
        offset_(layout_.size) {}

  /// Halfway between rounding and the state's size, to leave room both ways.
  double gap() const { return std::sqrt(roundoff_); }
  std::size_t group_of(std::size_t owner) const { return coupled_ ? 0 : owner; }

  /// Gives the logarithm of each group's growth; not finite where its state is not.
  Row advance(std::int64_t steps) {
    const Row here = state_row(state_, layout_);
    const Row lengths = lengths_of(offset_);
    for_each_float_state(layout_, [&](std::size_t owner, std::size_t e) {
      const double length = lengths[group_of(owner)];
      // A new direction leaves zeros almost alone: they may be walls, or amounts that cannot go negative.
      if (length == 0 || !std::isfinite(length)) {
        offset_[e] = (perturber_.uniform() - 0.5) * (std::abs(here[e]) + roundoff_ * scales_[e]);
      }
    });
    const Row fresh = lengths_of(offset_);
    Row beside = here;
    for_each_float_state(
        layout_, [&](std::size_t owner, std::size_t e) { beside[e] += offset_[e] * gap() / fresh[group_of(owner)]; });

    const Frames ahead = build_.run(state_, {steps});
    offset_ = build_.run(with_state_row(state_, layout_, beside), {steps}).row(0);
    const Row there = ahead.row(0);
    for (std::size_t e = 0; e < offset_.size(); ++e) offset_[e] -= there[e];
    state_ = ahead.as_state(0, layout_, state_);
    Row growth = lengths_of(offset_);
    for (double& length : growth) length = std::log(std::max(length, roundoff_) / gap());
    return growth;
  }

 private:
  Row lengths_of(const Row& offset) const {
    Row lengths(layout_.owners());
    for_each_float_state(layout_, [&](std::size_t owner, std::size_t e) {
      double& length = lengths[group_of(owner)];
      length = std::max(length, distance(offset[e], 0) / scales_[e]);
    });
    return lengths;
  }

  Build& build_;
  const Layout& layout_;
  const Row& scales_;
  bool coupled_;
  Perturber& perturber_;
  double roundoff_;
  Sample state_;
  Row offset_;
};

}  // namespace

bool is_coupled(Build& build, const Sample& state, Perturber& perturber) {
  const Layout& layout = build.layout();
  if (std::ranges::any_of(layout.results, [](const auto& result) { return result.state && result.is_shared; }))
    return true;
  const Row original = state_row(state, layout);
  const Row unchanged = build.step({&state, 1}).row(0);
  // Any two items differ in some bit of their numbers, so one of these sets holds the first and not the second.
  for (std::size_t bit = 1; bit < layout.items; bit *= 2) {
    for (const std::size_t chosen : {bit, std::size_t{0}}) {
      Row changed = original;
      for_each_float_state(layout, [&](std::size_t owner, std::size_t e) {
        if ((owner & bit) == chosen) changed[e] *= 1 - kJitter * (1 + perturber.uniform());
      });
      const Sample sample = with_state_row(state, layout, changed);
      const Row after = build.step({&sample, 1}).row(0);
      bool has_spread = false;
      for_each_float_state(layout, [&](std::size_t owner, std::size_t e) {
        has_spread = has_spread || ((owner & bit) != chosen && !same_bits(after[e], unchanged[e]));
      });
      if (has_spread) return true;
    }
  }
  return false;
}

std::vector<Growth> measure_growth(Build& build, std::int64_t steps, const Row& scales, bool coupled,
                                   Perturber& perturber) {
  struct Sum {
    double log = 0;
    double lowest = 0;
    double rise = 0;
    double steps = 0;
  };
  Twins twins(build, scales, coupled, perturber);
  const Layout& layout = build.layout();
  std::vector<Sum> sums(coupled ? 1 : layout.owners());
  // A stretch may use a third of the room between the gap and saturation.
  const double room = -std::log(twins.gap()) / 3;
  const std::int64_t longest = std::max<std::int64_t>(1, steps / kFewestStretches);
  for (std::int64_t done = 0, length = 1; done < steps;) {
    length = std::min(length, steps - done);
    const Row growth = twins.advance(length);
    double most = 0;
    for (std::size_t group = 0; group < std::min(sums.size(), layout.items); ++group) {
      if (!std::isfinite(growth[group])) continue;
      Sum& sum = sums[group];
      sum.log += growth[group];
      sum.lowest = std::min(sum.lowest, sum.log);
      sum.rise = std::max(sum.rise, sum.log - sum.lowest);
      sum.steps += length;
      most = std::max(most, length * kMostStretches > steps ? std::abs(growth[group]) : growth[group]);
    }
    done += length;
    length = std::clamp<std::int64_t>(most > room ? length / 2 : most < room / 2 ? length * 2 : length, 1, longest);
  }
  std::vector<Growth> all;
  for (std::size_t owner = 0; owner < layout.owners(); ++owner) {
    const Sum& sum = sums[twins.group_of(owner)];
    all.push_back({sum.steps > 0 ? sum.log / sum.steps : NAN, std::exp(sum.rise)});
  }
  return all;
}

Sample perturbed_start(const Build& build, double share, Perturber& perturber) {
  Row row = state_row(build.start(), build.layout());
  for (double& value : row) {
    const double draw = perturber.uniform() - 0.5;
    value *= 1 + share * (draw + std::copysign(0.5, draw));
  }
  return with_state_row(build.start(), build.layout(), row);
}

Settling::Settling(const Build& build, std::int64_t steps)
    : affordable_(kCheckSeconds / (build.seconds() * steps * kSettlingLength)),
      steps_(steps * kSettlingLength),
      rest_(build.layout().size),
      has_rested_(build.layout().owners()),
      is_transient_(build.layout().owners()) {}

bool Settling::needs_run(const std::vector<std::size_t>& items) const {
  const bool is_open =
      std::ranges::any_of(items, [&](std::size_t item) { return has_rested_[item] && !is_transient_[item]; });
  return affordable_ >= kFewestSettlingRuns &&
         runs_ < std::min<double>(is_open ? kMostSettlingRuns : kFewestSettlingRuns, affordable_);
}

void Settling::add_run(Build& build, const Row& scales, Perturber& perturber) {
  const Layout& layout = build.layout();
  // At uneven distances from the end, so that no cycle looks like rest.
  const std::set<std::int64_t> watched{steps_ * 97 / 100, steps_ * 99 / 100, steps_ - 1, steps_};
  const Frames run =
      build.run(perturbed_start(build, kSettlingPerturbation, perturber), {watched.begin(), watched.end()});
  ++runs_;
  const Row end = run.row(run.size() - 1);
  std::vector<bool> moves(layout.owners());
  for (std::size_t frame = 0; frame + 1 < run.size(); ++frame) {
    const Row earlier = run.row(frame);
    for_each_float_state(layout, [&](std::size_t owner, std::size_t e) {
      if (!(std::abs(earlier[e] - end[e]) < kParted * scales[e])) moves[owner] = true;
    });
  }
  for_each_float_state(layout, [&](std::size_t owner, std::size_t e) {
    if (moves[owner]) return;
    if (!has_rested_[owner]) rest_[e] = end[e];
    if (std::abs(rest_[e] - end[e]) > kDistinctPoints * scales[e]) is_transient_[owner] = true;
  });
  for (std::size_t owner = 0; owner < moves.size(); ++owner) has_rested_[owner] = has_rested_[owner] || !moves[owner];
}

}  // namespace whydiff::kernel
