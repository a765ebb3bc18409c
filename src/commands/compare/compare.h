#pragma once

#include <optional>
#include <string>

#include "findings/options.h"
#include "findings/report.h"
#include "inputs/inputs.h"

namespace whydiff {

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

}  // namespace whydiff
