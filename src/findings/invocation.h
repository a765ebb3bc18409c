#pragma once

#include <memory>
#include <optional>
#include <string>

#include "findings/options.h"
#include "inputs/inputs.h"

namespace whydiff {

/// What a command was given, so that its report can suggest the next one in full. Empty fields were not given.
struct Invocation {
  std::string model;
  std::string target_model;
  /// SPECs, or the dumps of `compare`.
  std::string reference;
  std::string target;
  InputRequest inputs;
  Options options;

  // Of `compare`.
  std::string map;
  std::optional<DType> dtype;
  /// Whether a dump is in the caller's memory, so that its path is only a label.
  bool has_dump_in_memory = false;

  // Of `generate` and `fix`.
  Names prompts;
  Shape prompt_ids;
  std::optional<std::int64_t> tokens;
  std::optional<double> max_kl;
  std::optional<double> max_mean_kl;
  Names remedies;

  // `recorded` sets the rest.
  bool has_inputs_in_memory = false;
  bool reference_has_secrets = false;
  bool target_has_secrets = false;
  /// Whether the model, and the target's if there is one, are ONNX files.
  bool is_onnx = false;
  /// For a later command to write. Nothing had these paths when this one ended.
  struct UnusedPaths {
    std::string f16_model;
    std::string bf16_model;
    std::string repaired_model;
    std::string report;
    std::string reproducer;
  } unused;
};

/// Completes it, and drops what a report must not hold: secrets, and the caller's arrays.
std::shared_ptr<const Invocation> recorded(Invocation invocation);

}  // namespace whydiff
