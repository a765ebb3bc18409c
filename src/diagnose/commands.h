#pragma once

#include <optional>
#include <string>

#include "core/report.h"
#include "diagnose/inputs.h"
#include "diagnose/options.h"

/// What the commands do. Each throws Error on bad input.
namespace whydiff {

struct RunRequest {
  std::string model;
  /// The quantized or converted twin that the target runs, if any.
  std::string target_model;
  /// By default `exact` and `ort`, or OpenVINO for its own IR.
  std::optional<std::string> reference;
  std::optional<std::string> target;
  InputRequest inputs;
};

Report run(const RunRequest& request, const Options& options);

struct CompareRequest {
  std::string reference;
  /// Empty if `reference` holds both sides.
  std::string target;
  /// Optional.
  std::string model;
  std::string target_model;
  /// For a model's inputs that the dumps lack.
  InputRequest inputs;
  /// A file that overrides what would be inferred about the tensors.
  std::string map;
  /// The type of files that do not say theirs.
  std::optional<DType> dtype;
  /// Whether notes name every tensor that they are about, and not just the first few.
  bool names_all = false;
  /// For a side that a caller has in memory, whose path is then only its label.
  std::optional<TensorSource> reference_arrays;
  std::optional<TensorSource> target_arrays;
};

Report compare(const CompareRequest& request, const Options& options);

struct DumpRequest {
  std::string model;
  std::string on = "ort";
  InputRequest inputs;
  std::string folder;
};

/// Throws WorkerFailure if the worker dies.
Listing dump(const DumpRequest& request, const Options& options);

Listing inspect(const std::string& path);

}  // namespace whydiff
