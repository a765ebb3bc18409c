#pragma once

#include <variant>

#include "core/dtype.h"
#include "core/fact.h"
#include "findings/kernel_results.h"

namespace whydiff {

/// Why there is no build in the other of float and double that can be used.
struct PrecisionObstacle {
  enum class Kind : std::uint8_t {
    no_real,
    result_is_not_real,
    no_device_has_double,
    reference_lacks_double,
    target_lacks_double,
    does_not_build,
    overruns,
    dies,
    computes_something_else,
  };

  Kind kind = Kind::no_real;
  /// The name of the result, or the message of the worker's failure.
  std::string detail;
};

struct StepRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// Where a finding's examples come from.
struct ExampleOrigin {
  /// Of the first.
  Shape variable;
  /// Of each, if the case has several steps.
  std::vector<std::int64_t> steps;
  /// Whether the inputs were scrambled or thinned.
  bool is_from_control = false;
};

/// A single step's error, over the rounding noise, on the finding's wrong side.
struct StepError {
  enum class Shows : std::uint8_t { as_built, only_in_float, only_in_double };

  double score = 0;
  double limit = 0;
  Shows shows = Shows::as_built;
  std::optional<ExampleOrigin> origin;
};

/// Another order of a sum explains the target's errors.
struct ReorderedSum {
  std::int64_t terms = 0;
  bool doubles_agree = false;
};

namespace kernel_facts {

// Runs that leave no KernelResults.

struct BuildFailed {
  Names log;
};

/// It follows the fact of the worker's failure.
struct RunDied {
  std::string kernel;
};

/// The target writes past the end of the finding's tensor.
struct Overrun {
  std::string kernel;
};

/// A worker died in an experiment, which the user's own run does not have.
struct ExperimentDied {
  std::string kernel;
  std::string message;
  Names log;
};

// The verdicts on a kernel's items.

struct UnwrittenResults {
  std::optional<ExampleOrigin> origin;
};

struct UnequalRepeats {
  std::optional<ExampleOrigin> origin;
};

struct WrongStep {
  StepError error;
  bool is_wrong_without_fast_math = false;
  bool is_chaotic = false;
  /// The paths of the two sides' sources.
  std::string reference_source;
  std::string target_source;
};

struct FastMathLoss {
  StepError error;
  Names options;
};

/// One launch amplifies rounding so much that its steps cannot be judged.
struct ChaoticLaunch {
  std::int64_t parting_step = 0;
};

struct Chaos {
  StepRange parting;
  /// If not, rounding tips a branch.
  bool amplifies = false;
  std::optional<ReorderedSum> sum;
  /// The shortest among the items.
  std::optional<Horizon> float_horizon;
  std::optional<Horizon> double_horizon;
  /// Perturbed runs of `settling_steps` come to rest on different points in these.
  std::vector<std::int64_t> transient_items;
  std::int64_t settling_steps = 0;
};

struct SumsTooLong {};

struct NothingToJudge {
  /// As opposed to writing nothing.
  bool is_all_non_finite = false;
};

struct UnexplainedParting {
  StepRange parting;
};

struct WithinRounding {
  enum class Separation : std::uint8_t { small, cancellation, drift };

  double largest_separation = 0;
  double score = 0;
  Separation separation = Separation::small;
  std::optional<ReorderedSum> sum;
  /// Those in which the problem amplifies rounding.
  std::vector<std::int64_t> sensitive_items;
};

// Notes on a kernel.

struct ConvertedArgument {
  std::string file;
  DType from = DType::f64;
  DType to = DType::f32;
};

struct ChosenWorkGroup {
  Shape size;
};

/// The reference leaves it as it started.
struct IdleState {
  std::string name;
  /// In how many items, unless in all.
  std::optional<std::int64_t> items;
};

struct NeverWritten {
  std::int64_t count = 0;
  std::int64_t total = 0;
};

struct NonFiniteEnd {
  std::int64_t count = 0;
};

struct ExcusedFlips {
  std::int64_t count = 0;
};

struct SensitiveToContraction {};
/// Both double builds ran on one device.
struct BorrowedDouble {};

// Checks that were skipped.

struct NoDoubleReference {
  PrecisionObstacle obstacle;
  bool has_floats = false;
};

struct NoDoubleTarget {
  PrecisionObstacle obstacle;
};

/// The double builds differ only in what stays a float.
struct OnlyFloatsDiffer {};

struct NoSettlingRuns {
  /// The message of the worker's failure. Without one, the runs would take too long.
  std::optional<std::string> failure;
};

// Saved trajectories.

/// Unless the finding's cause is `divergence`, chaos or rounding could also have made it.
struct Jump {
  StepRange steps;
  /// The one that jumps first, and its heading if it is a table's column.
  Shape variable;
  std::string column;
  bool has_coarse_frames = false;
  /// Set if it is no leap, but the same small error in every frame: that error, in roundings of the item's size.
  std::optional<double> bias;
};

struct SteadyGrowth {
  StepRange parting;
};

struct OnlyNonFinite {};

struct CloseTrajectories {
  double largest_separation = 0;
};

struct NoTrajectory {
  /// The Error's.
  std::string message;
};

struct UnpairedTrajectories {
  Names names;
};

struct TargetEndsEarly {};

struct UnequalLengths {
  std::string tensor;
  std::int64_t frames = 0;
};

struct NoiseLeftOut {
  std::int64_t variables = 0;
};

struct NothingWasRerun {};

}  // namespace kernel_facts

using KernelFact =
    std::variant<kernel_facts::BuildFailed, kernel_facts::RunDied, kernel_facts::Overrun, kernel_facts::ExperimentDied,
                 kernel_facts::UnwrittenResults, kernel_facts::UnequalRepeats, kernel_facts::WrongStep,
                 kernel_facts::FastMathLoss, kernel_facts::ChaoticLaunch, kernel_facts::Chaos,
                 kernel_facts::SumsTooLong, kernel_facts::NothingToJudge, kernel_facts::UnexplainedParting,
                 kernel_facts::WithinRounding, kernel_facts::ConvertedArgument, kernel_facts::ChosenWorkGroup,
                 kernel_facts::IdleState, kernel_facts::NeverWritten, kernel_facts::NonFiniteEnd,
                 kernel_facts::ExcusedFlips, kernel_facts::SensitiveToContraction, kernel_facts::BorrowedDouble,
                 kernel_facts::NoDoubleReference, kernel_facts::NoDoubleTarget, kernel_facts::OnlyFloatsDiffer,
                 kernel_facts::NoSettlingRuns, kernel_facts::Jump, kernel_facts::SteadyGrowth,
                 kernel_facts::OnlyNonFinite, kernel_facts::CloseTrajectories, kernel_facts::NoTrajectory,
                 kernel_facts::UnpairedTrajectories, kernel_facts::TargetEndsEarly, kernel_facts::UnequalLengths,
                 kernel_facts::NoiseLeftOut, kernel_facts::NothingWasRerun>;

}  // namespace whydiff
