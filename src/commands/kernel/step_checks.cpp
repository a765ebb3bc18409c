// Which builds judge the target, from which states, and which rebuilds are tried when it fails.

#include <algorithm>

#include "commands/kernel/study.h"
#include "commands/kernel/sum_order.h"
#include "commands/kernel/thresholds.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

using namespace kernel_facts;
using Obstacle = PrecisionObstacle::Kind;

/// About how often one sample is launched, over all builds and checks.
constexpr double kLaunchesPerSample = 8;
/// A defect that only double shows is smooth, so it shows from few states.
constexpr std::size_t kDoubleStride = 3;
constexpr std::int64_t kShortRun = 1000;

Recipe with_float_literals(Recipe recipe) {
  recipe.float_literals = true;
  return recipe;
}

class Checker {
 public:
  Checker(Bench& bench, Study& study)
      : bench_(bench),
        study_(study),
        case_(bench.kernel_case()),
        target_(bench.recipe(WrongSide::target)),
        reference_(bench.standard()),
        perturber_(case_, bench.build(reference_).start()) {}

  void run() {
    choose_samples();
    choose_panel();

    study_.steps = check(target_, true);
    if (study_.steps->any_wrong() && (target_.has_fast_math() || target_.flushes())) {
      study_.strict_steps = check(target_.strict(), false);
    }
    if (bench_.is_reference_fast()) {
      Build& as_asked = bench_.build(bench_.recipe(WrongSide::reference));
      study_.fast_reference = judge_steps(panel_, as_asked, sampling_, perturber_);
    }
    study_.unwritten =
        find_unwritten(*panel_.reference, bench_.build(target_), sampling_, study_.steps->native.wrong, perturber_);
  }

 private:
  void choose_samples() {
    Build& reference = bench_.build(bench_.recipe(WrongSide::reference));
    std::int64_t values = 0;
    for (const Argument& argument : case_.reference.arguments) values += element_count(argument.shape);
    sampling_.copies = !perturber_.can_jitter() ? 1 : values > kManyValues ? kFewCopies : kCopies;
    // The first launch also compiled, and a lone one mostly waits, so a short run is no measure of the time.
    if (case_.steps < kShortRun) {
      const std::vector<Sample> copies(sampling_.copies, reference.start());
      reference.step(copies);
      bench_.build(target_).step(copies);
    }
    const double seconds = std::max(reference.seconds(), bench_.build(target_).seconds());
    const double affordable =
        std::min(static_cast<double>(kValueBudget) / values, kCheckSeconds / (seconds * kLaunchesPerSample)) /
        sampling_.copies;
    const auto count = static_cast<std::int64_t>(std::clamp<double>(affordable, kFewestStates, kMostStates));
    sampling_.states = states_of(study_.layout, reference.start(), study_.reference_run, count);
    if (case_.steps > 1) {
      const Audit found = audit(reference, study_.scales, study_.target_run, std::min(count, kMostSuspects));
      sampling_.states.insert(sampling_.states.end(), found.suspects.begin(), found.suspects.end());
      study_.results.audited_steps = found.steps;
    }
    study_.results.samples = static_cast<std::int64_t>(sampling_.states.size() * sampling_.copies);
  }

  Panel panel_of(const Recipe& recipe, const Recipe& target) {
    const SourceWords words(recipe.program->source, recipe.program->path);
    Panel panel{&bench_.build(recipe)};
    if (words.has_atomics() || SourceWords(target.program->source, target.program->path).has_atomics()) {
      panel.atomic_terms = element_count(recipe.program->global);
      for (const Argument& argument : case_.reference.arguments) {
        panel.atomic_terms = std::max(panel.atomic_terms, element_count(argument.shape));
      }
    }
    if (!panel.reference->precision() && !words.has_floats()) return panel;
    std::vector<Recipe> rivals{recipe.with("contract", recipe.spec["contract"] == "off" ? "on" : "off")};
    const Device& own = bench_.device(recipe.device);
    const Device& other = bench_.device(target.device);
    // Without double precision, a literal such as 0.1 is a float.
    if (own.has_double && !other.has_double && words.has_double_literals())
      rivals.push_back(with_float_literals(recipe));
    if (own.key != other.key && words.has_inexact_functions()) rivals.emplace_back(recipe).loose_functions = true;
    for (const Recipe& rival : rivals) {
      if (Build* build = bench_.try_build(rival)) panel.rivals.push_back(build);
    }
    return panel;
  }

  void choose_panel() {
    report_progress("Building variants of the reference");
    panel_ = panel_of(reference_, target_);
    const std::optional<DType> precision = panel_.reference->precision();
    PrecisionObstacle obstacle;
    study_.other_precision = bench_.in_other_precision(reference_, obstacle);
    if (precision == DType::f64) return;
    if (study_.other_precision) {
      panel_.truth = &bench_.build(*study_.other_precision);
      Perturber perturber = perturber_;
      if (has_plausible_truth(panel_, perturber.jittered(sampling_.states[0].sample, sampling_.copies), perturber))
        return;
      panel_.truth = nullptr;
      study_.other_precision.reset();
      obstacle = {Obstacle::computes_something_else};
    }
    study_.results.skipped.emplace_back(KernelFact{NoDoubleReference{obstacle, precision.has_value()}});
  }

  /// One program adds in one order, unless it leaves the order to the device. Fast-math is judged as an option.
  StepResults in_any_order(const Panel& panel, const Recipe& target, const Sampling& sampling, StepResults strict) {
    const Program& ours = case_.reference;
    const Program& theirs = case_.target;
    const SourceWords words(theirs.source, theirs.path);
    const bool is_same = ours.source == theirs.source && ours.kernel == theirs.kernel && ours.global == theirs.global &&
                         ours.local == theirs.local && reference_.strict().options() == target.strict().options() &&
                         case_.has_equal_arguments();
    const bool leaves_it_open =
        panel.atomic_terms > 0 || words.has_prefix("work_group_") || words.has_prefix("sub_group_");
    if (is_same && !leaves_it_open) return strict;
    return allow_any_order(panel, bench_.build(target), sampling, perturber_, std::move(strict));
  }

  StepChecks check(const Recipe& target, bool reports) {
    StepChecks checks{judge_steps(panel_, bench_.build(target), sampling_, perturber_)};
    // A reference that never fuses has no rival that shows what fusing may do.
    if (checks.native.wrong.any() && bench_.has_two_devices() && target.spec["contract"] != "off" &&
        !target.has_fast_math()) {
      Build* unfused = bench_.try_build(target.with("contract", "off"));
      const std::optional<StepResults> again = unfused != nullptr && !checks.native.unsteady_target.any()
                                                   ? std::optional(judge_steps(panel_, *unfused, sampling_, perturber_))
                                                   : std::nullopt;
      if (again && !again->wrong.any()) {
        checks.native.wrong = {};
        checks.native.scores = again->scores;
        study_.notes.emplace_back(KernelFact{SensitiveToContraction{}});
      }
    }
    checks.native = in_any_order(panel_, target, sampling_, std::move(checks.native));
    if (panel_.truth != nullptr) checks.doubled = check_in_double(target, checks.native, reports);
    return checks;
  }

  std::optional<StepResults> check_in_double(const Recipe& target, const StepResults& native, bool reports) {
    const Recipe reference = study_.other_precision.value_or(reference_);
    if (bench_.build(reference).precision() != DType::f64) return std::nullopt;
    // On a borrowed device, only a difference in what is built is left to find.
    const bool has_double = bench_.device(target.device).has_double;
    const bool is_borrowed = !has_double || reference.device != reference_.device;
    PrecisionObstacle obstacle{has_double ? Obstacle::reference_lacks_double : Obstacle::target_lacks_double};
    const std::optional<Recipe> doubled =
        is_borrowed && is_same_program() ? std::nullopt : bench_.in_other_precision(target, obstacle);
    if (!doubled) {
      if (reports) study_.results.skipped.emplace_back(KernelFact{NoDoubleTarget{obstacle}});
      return std::nullopt;
    }
    if (is_borrowed && reports) study_.notes.emplace_back(KernelFact{BorrowedDouble{}});
    Sampling fewer{{}, sampling_.copies};
    for (std::size_t i = 0; i < sampling_.states.size(); i += kDoubleStride)
      fewer.states.push_back(sampling_.states[i]);
    const auto judge = [&](const Recipe& right, const Recipe& suspect) {
      const Panel panel = panel_of(right, suspect);
      StepResults strict = judge_steps(panel, bench_.build(suspect), fewer, perturber_);
      // An order that shows in double shows in float too.
      return native.orders.empty() ? strict : in_any_order(panel, suspect, fewer, std::move(strict));
    };
    StepResults results = judge(reference, *doubled);
    if (!results.wrong.any() || native.wrong.any()) return results;
    // A float variable or a literal such as 0.1f is an error only in double, which is not what the user runs.
    const Recipe literal_reference = with_float_literals(reference);
    const Recipe literal_target = with_float_literals(*doubled);
    if (are_one_in_float(target) ||
        (bench_.try_build(literal_reference) != nullptr && bench_.try_build(literal_target) != nullptr &&
         !judge(literal_reference, literal_target).wrong.any())) {
      if (reports) study_.results.skipped.emplace_back(KernelFact{OnlyFloatsDiffer{}});
      return std::nullopt;
    }
    return results;
  }

  bool is_same_program() const {
    return case_.reference.source == case_.target.source && case_.reference.path == case_.target.path &&
           case_.reference.kernel == case_.target.kernel && reference_.options() == target_.options() &&
           case_.has_equal_arguments();
  }

  /// Whether the two programs give the same bits on one device, without contraction. The states are scrambled,
  /// since on a smooth one a wrong constant can vanish in the last rounding.
  bool are_one_in_float(Recipe target) {
    target.device = reference_.device;
    Build* first = bench_.try_build(reference_.strict().with("contract", "off"));
    Build* second = bench_.try_build(target.strict().with("contract", "off"));
    if (first == nullptr || second == nullptr) return false;
    Perturber perturber = perturber_;
    return std::ranges::all_of(sampling_.states, [&](const SharedState& state) {
      const std::vector<Sample> copies = perturber.jittered(state.sample, sampling_.copies, kScramble);
      return std::ranges::equal(first->step(copies).results, second->step(copies).results, identical);
    });
  }

  Bench& bench_;
  Study& study_;
  const KernelCase& case_;
  const Recipe& target_;
  const Recipe reference_;
  /// Copied for each check, so that all see the same samples.
  Perturber perturber_;
  Sampling sampling_;
  Panel panel_;
};

}  // namespace

void check_steps(Bench& bench, Study& study) { Checker(bench, study).run(); }

}  // namespace whydiff::kernel
