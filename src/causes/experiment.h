#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/text.h"

namespace whydiff {

/// How one tensor came out of one run.
struct Harm {
  bool fails = false;
  /// Whether the error of the whole tensor is enough for that.
  bool whole_fails = false;
  double whole = 0;
  /// The error of its worst part.
  double worst = 0;
};

/// By tensor.
using Outcome = std::map<std::string, Harm>;
/// One run. Nothing if it cannot be made.
using Trial = std::function<std::optional<Outcome>()>;

/// The outcome of a run that shows one fault, or does not.
inline Outcome outcome_of(bool fails) { return {{"", {fails}}}; }

// Searches go by single runs, and only their answers are put to an experiment. Both are false if it cannot be made.
bool seems_to_fail(const Trial& trial);
bool seems_cured(const Trial& trial);

/// Holds interventions against one control. Only what an intervention changes, and the control does not, counts as
/// confirmed or cured. The control is run when it is first needed, and then remembered.
class Experiment {
 public:
  struct Cure {
    /// They fail in every run of the control, and in none of the intervention.
    Names cured;
    /// They fail in some run of the intervention.
    Names uncured;
  };

  /// Where runs vary, the control and each intervention are made `repeats` times, and must agree each time.
  explicit Experiment(Trial control, int repeats = 1) : control_(std::move(control)), repeats_(repeats) {}

  /// The tensors that the intervention fails, by clearly more than the control harms them.
  Names spoiled_by(const Trial& intervention);
  /// Nothing if the intervention cannot be run.
  std::optional<Cure> cured_by(const Trial& intervention);
  bool control_ever_fails();
  bool control_always_fails();

 private:
  /// Empty if one of them could not be made, and then nothing is shown.
  const std::vector<Outcome>& control_runs();

  Trial control_;
  int repeats_;
  std::optional<std::vector<Outcome>> control_runs_;
};

}  // namespace whydiff
