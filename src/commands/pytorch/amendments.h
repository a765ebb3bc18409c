#pragma once

#include <array>

#include "commands/pytorch/trace.h"
#include "findings/reproducer_results.h"

// What Python's experiments add to a report. Each leaves it decided.

namespace whydiff::pytorch {

/// To the finding at that position.
void amend(Report& report, std::size_t finding, pytorch_facts::Strided fact);
void amend(Report& report, std::size_t finding, pytorch_facts::KeptInF32 fact);
void amend(Report& report, std::size_t finding, pytorch_facts::OtherCode fact);

/// `place` is empty if no call raised it.
void add_exception(Report& report, pytorch_facts::Raised fact, const Place& place);
void add_wrong_once(Report& report, const Place& place);
/// These two take the output's error from the trace.
void add_wrong_unwatched(Report& report, const Trace& trace, pytorch_facts::WrongUnwatched fact);
void add_miscompilation(Report& report, const Trace& trace, pytorch_facts::Miscompiled fact);
void add_gap(Report& report, pytorch_facts::Unjudgeable fact);
/// Counts calls that are in no graph. `unchecked` has each one's name, its operator and the reason.
void add_coverage(Report& report, std::int64_t calls, const std::vector<std::array<std::string, 3>>& unchecked);

/// A script that Python wrote and ran for the first finding.
struct Script {
  std::vector<CallDescription> calls;
  /// The inputs that hold the user's values.
  Names originals;
  bool survives_random_values = false;
  bool fails = false;
  bool could_run = false;
  std::string last_words;
};

/// Stages `files`, by name, in the options' folder. `tensors` are the inputs, and the "expected" and the "got" result.
void add_reproducer(Report& report, const Options& options, const Script& script,
                    const std::map<std::string, std::string>& files, const TensorMap& tensors);

}  // namespace whydiff::pytorch
