#include "commands/kernel/first_difference.h"

#include <algorithm>
#include <array>

#include "core/loss.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

/// Recorded steps after the first difference that a trial covers, since one step can agree by chance.
constexpr std::ptrdiff_t kTrialSteps = 32;

using Source = FirstDifference::Source;
using Suspect = FirstDifference::Suspect;
/// For the reference and the target.
using Recipes = std::array<Recipe, 2>;

/// One setting that makes the sides more alike.
struct Remedy {
  Source source;
  std::string key;
  std::string value;
  /// Whether it would change each side.
  std::array<bool, 2> applies;
};

std::vector<Remedy> remedies_for(const Recipes& sides, bool has_tiny_values) {
  const auto& [reference, target] = sides;
  std::vector<Remedy> remedies{
      {Source::fast_math, "fast-math", "off", {reference.has_fast_math(), target.has_fast_math()}},
      {Source::denormals, "denormals", "keep", {reference.flushes(), target.flushes()}},
      {Source::contraction,
       "contract",
       "off",
       {reference.spec["contract"] != "off", target.spec["contract"] != "off"}}};
  // A device may flush whatever it is told, and then the other must follow.
  if (has_tiny_values)
    remedies.push_back({Source::denormals, "denormals", "flush", {!reference.flushes(), !target.flushes()}});
  std::erase_if(remedies, [](const Remedy& remedy) { return !remedy.applies[0] && !remedy.applies[1]; });
  return remedies;
}

struct Trial {
  std::vector<Source> sources;
  Recipes sides;
  int changes = 0;
};

/// Each way to apply some of the remedies to some of the sides, those with the fewest changes first.
std::vector<Trial> trials_of(const Recipes& sides, const std::vector<Remedy>& remedies) {
  std::vector<Trial> trials{{{}, sides}};
  for (const Remedy& remedy : remedies) {
    for (std::size_t i = 0, before = trials.size(); i < before; ++i) {
      if (std::ranges::count(trials[i].sources, remedy.source) > 0) continue;
      for (const std::array<bool, 2> chosen : {std::array{true, false}, {false, true}, {true, true}}) {
        if ((chosen[0] && !remedy.applies[0]) || (chosen[1] && !remedy.applies[1])) continue;
        Trial trial = trials[i];
        trial.sources.push_back(remedy.source);
        for (const int side : {0, 1}) {
          if (chosen[side]) trial.sides[side] = trial.sides[side].with(remedy.key, remedy.value);
          trial.changes += chosen[side] ? 1 : 0;
        }
        trials.push_back(trial);
      }
    }
  }
  trials.erase(trials.begin());
  std::ranges::stable_sort(trials, {},
                           [](const Trial& trial) { return std::pair(trial.sources.size(), trial.changes); });
  return trials;
}

bool has_denormals(const Frames& run) {
  const auto is_denormal = [&format = format_of(DType::f32)](double value) {
    return range_of(value, format) == Range::too_small;
  };
  for (std::size_t frame = 0; frame < run.size(); ++frame) {
    if (std::ranges::any_of(run.row(frame), is_denormal)) return true;
  }
  return false;
}

class Experiments {
 public:
  Experiments(Bench& bench, const Frames& reference_run, const Frames& target_run)
      : bench_(bench), runs_{&reference_run, &target_run} {}

  /// Whether the first `count` recorded steps agree.
  bool agree(const Recipes& sides, std::size_t count) {
    std::array<Frames, 2> fresh;
    std::array<const Frames*, 2> runs = runs_;
    for (const int side : {0, 1}) {
      Build* build = bench_.try_build(sides[side]);
      if (build == nullptr) return false;
      if (build == &bench_.build(bench_.recipe(sides[side].device))) continue;
      report_progress("Tracing the first difference");
      fresh[side] = build->run(build->start(), {runs_[0]->steps.begin(), runs_[0]->steps.begin() + count});
      runs[side] = &fresh[side];
    }
    for (std::size_t frame = 0; frame < count; ++frame) {
      if (!std::ranges::equal(runs[0]->row(frame), runs[1]->row(frame), same_bits)) return false;
    }
    return true;
  }

 private:
  Bench& bench_;
  std::array<const Frames*, 2> runs_;
};

/// What is left to blame when no setting helps.
std::vector<Suspect> remaining_suspects(Bench& bench) {
  const Recipe& reference = bench.recipe(WrongSide::reference);
  const Recipe& target = bench.recipe(WrongSide::target);
  std::vector<Suspect> suspects;
  if (reference.program->source != target.program->source || reference.program->kernel != target.program->kernel) {
    suspects.push_back(Suspect::source);
  }
  if (reference.strict().options() != target.strict().options()) suspects.push_back(Suspect::options);
  if (!bench.kernel_case().has_equal_arguments()) {
    suspects.push_back(Suspect::arguments);
  }
  if (reference.program->global != target.program->global || reference.program->local != target.program->local) {
    suspects.push_back(Suspect::range);
  }
  if (bench.has_two_devices()) suspects.push_back(Suspect::device);
  return suspects;
}

}  // namespace

FirstDifference trace_first_difference(Bench& bench, const Frames& reference_run, const Frames& target_run,
                                       std::int64_t step) {
  const Recipes sides{bench.recipe(WrongSide::reference), bench.recipe(WrongSide::target)};
  const std::vector<std::int64_t>& steps = reference_run.steps;
  const std::size_t trial_length =
      std::min(std::ranges::upper_bound(steps, step) - steps.begin() + kTrialSteps, std::ssize(steps));
  Experiments experiments(bench, reference_run, target_run);
  FirstDifference result{step};
  for (const Trial& trial :
       trials_of(sides, remedies_for(sides, has_denormals(reference_run) || has_denormals(target_run)))) {
    if (!experiments.agree(trial.sides, trial_length)) continue;
    if (result.sources.empty()) result.sources = trial.sources;
    if (trial_length < steps.size() && !experiments.agree(trial.sides, steps.size())) continue;
    result.agreeing_reference = trial.sides[0].spec.text();
    result.agreeing_target = trial.sides[1].spec.text();
    break;
  }
  if (result.sources.empty()) result.suspects = remaining_suspects(bench);
  return result;
}

}  // namespace whydiff::kernel
