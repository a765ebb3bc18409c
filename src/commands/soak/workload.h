#pragma once

#include <memory>
#include <optional>

#include "commands/soak/soak.h"
#include "commands/soak/value_limits.h"
#include "findings/facts/soak.h"
#include "runtime/edited_copy.h"
#include "runtime/session.h"

namespace whydiff {

/// One input of a stream, and what should come of it.
struct Case {
  soak_facts::InputOrigin origin;
  TensorMap inputs;
  /// For each of the workload's outputs.
  std::vector<Tensor> expected;
  std::vector<ValueLimits> tolerances;
  /// Whether the baseline gave a wrong output for it.
  bool wrong_alone = false;
};

/// One model of a soak.
struct Workload {
  /// As the user gave it.
  std::string path;
  /// A copy with another batch size, which `model` is then read from.
  std::unique_ptr<EditedCopy> rebatched;
  Model model;
  /// Those that are checked, and those that cannot be.
  Names outputs;
  Names unchecked;
  std::vector<Case> cases;
  /// Whether the user gave every case. Otherwise the model may not take those after the first.
  bool all_given = false;
  /// Cases that were dropped, as their outputs were too like an earlier one's.
  std::int64_t alike = 0;
  /// The baseline's calls, from 1, that the reference stood in for.
  std::vector<std::int64_t> replaced;
  /// The error of a baseline that was trusted though it misses the accuracy requirement, if there was one.
  std::optional<Metrics> shortfall;
  /// What ended the baseline early, and in which call.
  std::optional<WorkerFailure> failure;
  std::int64_t failed_call = 0;
  /// The baseline's first call, from 1, whose output the stream would have called wrong.
  struct WrongCall {
    std::int64_t number = 0;
    std::size_t output = 0;
    /// Whether it is right for another input.
    bool is_stale = false;
  };
  std::optional<WrongCall> wrong_call;
};

/// Reads a model and gives it up to `count` distinct inputs.
Workload make_workload(const std::string& path, const SoakRequest& request, int count, const Options& options,
                       Facts& notes);

}  // namespace whydiff
