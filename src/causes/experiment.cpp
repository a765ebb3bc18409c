#include "causes/experiment.h"

#include <algorithm>

namespace whydiff {
namespace {

/// In a quantized model any small error grows to about the size of the steps, so a cause must do this many times the
/// harm of its control.
constexpr double kBeyondControlRatio = 2;

bool fails_in(const Outcome& outcome, const std::string& tensor) {
  const auto harm = outcome.find(tensor);
  return harm != outcome.end() && harm->second.fails;
}

bool has_failure(const Outcome& outcome) {
  return std::ranges::any_of(outcome, [](const auto& entry) { return entry.second.fails; });
}

bool outdoes(const Harm& harm, const Harm& control) {
  if (control.worst == 0) return !control.fails;
  // Where steps tip, chance decides how bad the worst part is, so the whole counts if it fails.
  return harm.whole_fails ? harm.whole > kBeyondControlRatio * control.whole
                          : harm.worst > kBeyondControlRatio * control.worst;
}

}  // namespace

bool seems_to_fail(const Trial& trial) { return has_failure(trial().value_or(Outcome{})); }

bool seems_cured(const Trial& trial) { return !has_failure(trial().value_or(outcome_of(true))); }

bool Experiment::control_ever_fails() { return std::ranges::any_of(control_runs(), has_failure); }

bool Experiment::control_always_fails() {
  return !control_runs().empty() && std::ranges::all_of(control_runs(), has_failure);
}

const std::vector<Outcome>& Experiment::control_runs() {
  if (control_runs_) return *control_runs_;
  std::vector<Outcome> runs;
  for (int run = 0; run < repeats_; ++run) {
    std::optional<Outcome> outcome = control_();
    if (!outcome) return control_runs_.emplace();
    runs.push_back(std::move(*outcome));
  }
  return control_runs_.emplace(std::move(runs));
}

Names Experiment::spoiled_by(const Trial& intervention) {
  Names spoiled;
  for (int run = 0; run < repeats_ && (run == 0 || !spoiled.empty()); ++run) {
    const Outcome outcome = intervention().value_or(Outcome{});
    if (run == 0) {
      for (const auto& [tensor, harm] : outcome) spoiled.push_back(tensor);
    }
    std::erase_if(spoiled, [&](const std::string& tensor) {
      return !fails_in(outcome, tensor) || control_runs().empty() ||
             std::ranges::any_of(control_runs(), [&](const Outcome& control) {
               return !control.contains(tensor) || !outdoes(outcome.at(tensor), control.at(tensor));
             });
    });
  }
  return spoiled;
}

std::optional<Experiment::Cure> Experiment::cured_by(const Trial& intervention) {
  Cure cure;
  for (int run = 0; run < repeats_ && (run == 0 || !cure.cured.empty()); ++run) {
    const std::optional<Outcome> outcome = intervention();
    if (!outcome) return std::nullopt;
    if (run == 0) {
      for (const auto& [tensor, harm] : *outcome) cure.cured.push_back(tensor);
    }
    std::erase_if(cure.cured, [&](const std::string& tensor) {
      if (fails_in(*outcome, tensor)) cure.uncured.push_back(tensor);
      return fails_in(*outcome, tensor) || !outcome->contains(tensor);
    });
  }
  std::erase_if(cure.cured, [&](const std::string& tensor) {
    return control_runs().empty() ||
           !std::ranges::all_of(control_runs(), [&](const Outcome& control) { return fails_in(control, tensor); });
  });
  return cure;
}

}  // namespace whydiff
