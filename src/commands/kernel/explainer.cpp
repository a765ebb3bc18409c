#include "commands/kernel/explainer.h"

#include <algorithm>

#include "commands/kernel/thresholds.h"
#include "core/cancel.h"
#include "core/progress.h"
#include "runtime/session.h"

namespace whydiff::kernel {
namespace {

/// The runs that measure a horizon keep this many steps.
constexpr std::size_t kHorizonFrames = 1000;
/// They start this many unit roundoffs apart, since a smaller difference is often rounded away at once.
constexpr double kHorizonPerturbation = 4;
constexpr std::chrono::milliseconds kWaitingInterval(50);

Build& finest_of(Bench& bench, const std::optional<Recipe>& other_precision) {
  const bool is_finer = other_precision && other_precision->real == DType::f64;
  return bench.build(is_finer ? *other_precision : bench.recipe(WrongSide::reference));
}

}  // namespace

Explainer::Explainer(Bench& bench, Study& study) : bench_(bench), study_(study) {
  // An experiment that brings down a device must not take the target's run with it, which would get the blame.
  const bool borrows_target =
      !bench.device(WrongSide::reference).has_double && bench.device(WrongSide::target).has_double;
  if (!has_dynamics() || !bench.has_two_devices() || borrows_target) return;
  std::packaged_task<std::optional<Dynamics>(std::stop_token)> task(
      [this](const std::stop_token& stop) { return measure_ahead(stop); });
  ahead_ = task.get_future();
  thread_ = std::jthread(std::move(task));
}

bool Explainer::has_dynamics() const {
  return bench_.kernel_case().steps > 1 && std::ranges::any_of(study_.layout.results, &Layout::Result::is_float_state);
}

Explainer::Dynamics Explainer::measure(Bench& bench, const std::optional<Recipe>& other_precision) const {
  const std::int64_t steps = bench.kernel_case().steps;
  const Frames& reference_run = study_.reference_run;
  Build& finest = finest_of(bench, other_precision);
  Dynamics found{.has_other_precision = other_precision.has_value(),
                 .perturber = {bench.kernel_case(), finest.start()}};
  const Sample midway = reference_run.as_state(reference_run.size() / 2, study_.layout, finest.start());
  found.coupled = is_coupled(finest, finest.start(), found.perturber) || is_coupled(finest, midway, found.perturber);
  found.growth = measure_growth(finest, steps, study_.scales, found.coupled, found.perturber);

  const std::vector<std::int64_t> kept = thinned(reference_run.steps, kHorizonFrames);
  const auto against_perturbed = [&](Build& build, const Frames& run) {
    const Sample start = perturbed_start(build, kHorizonPerturbation * build.format().unit_roundoff, found.perturber);
    return courses(study_.layout, study_.scales, run, build.run(start, kept));
  };
  if (study_.is_double || !other_precision) {
    (study_.is_double ? found.in_double : found.in_float) =
        against_perturbed(bench.build(bench.recipe(WrongSide::reference)), reference_run);
  }
  if (other_precision) {
    Build& other = bench.build(*other_precision);
    const Frames other_run = other.run(other.start(), kept);
    found.in_float = courses(study_.layout, study_.scales, reference_run, other_run);
    if (!study_.is_double) found.in_double = against_perturbed(other, other_run);
  }
  found.settling = Settling(finest, steps);
  return found;
}

std::optional<Explainer::Dynamics> Explainer::measure_ahead(const std::stop_token& stop) const {
  const CancelWhen cancel([&] { return stop.stop_requested(); });
  try {
    // Workers die with the thread that made them, so these must end here.
    Bench bench = bench_.duplicate();
    PrecisionObstacle obstacle;
    const std::optional<Recipe> other_precision = bench.in_other_precision(bench.standard(), obstacle);
    Dynamics found = measure(bench, other_precision);
    // These runs are the first that any chaotic item needs, so making them now changes no result.
    while (!is_awaited_ && std::ranges::any_of(found.growth, &Growth::is_chaotic) && found.settling.needs_run({})) {
      found.settling.add_run(finest_of(bench, other_precision), study_.scales, found.perturber);
    }
    return found;
  } catch (const std::runtime_error&) {
    // What is needed of it is done again in its turn, where a failure is reported.
    return std::nullopt;
  }
}

void Explainer::finish() {
  if (!study_.steps || !has_dynamics()) return;
  report_progress("Measuring how rounding grows");
  is_awaited_ = true;
  while (ahead_.valid() && ahead_.wait_for(kWaitingInterval) != std::future_status::ready) stop_if_cancelled();
  std::optional<Dynamics> found = ahead_.valid() ? ahead_.get() : std::nullopt;
  // The checks of the steps may have rejected the double build.
  if (!found || found->has_other_precision != study_.other_precision.has_value()) {
    found = measure(bench_, study_.other_precision);
  }
  study_.results.coupled = found->coupled;
  study_.growth = found->growth;
  study_.in_float = found->in_float;
  study_.in_double = found->in_double;

  const std::vector<Cause> verdicts = verdicts_of(study_, *study_.steps);
  std::vector<std::size_t> chaotic;
  for (std::size_t item = 0; item < study_.layout.items; ++item) {
    if (verdicts[item] == Cause::chaotic) chaotic.push_back(item);
  }
  if (chaotic.empty()) return;
  Settling& settling = found->settling;
  try {
    while (settling.needs_run(chaotic)) {
      report_progress("Looking for fixed points", settling.runs(), kMostSettlingRuns);
      settling.add_run(finest_of(bench_, study_.other_precision), study_.scales, found->perturber);
    }
  } catch (const WorkerFailure& failure) {
    // A kernel that indexes a table by its step need not survive more steps than the case has.
    study_.results.skipped.emplace_back(KernelFact{kernel_facts::NoSettlingRuns{failure.what()}});
    return;
  }
  if (settling.runs() > 0) {
    study_.settling = settling;
  } else {
    study_.results.skipped.emplace_back(KernelFact{kernel_facts::NoSettlingRuns{}});
  }
}

}  // namespace whydiff::kernel
