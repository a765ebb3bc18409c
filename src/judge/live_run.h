#pragma once

#include <optional>
#include <string>
#include "findings/options.h"
#include "findings/report.h"
#include "inputs/inputs.h"

namespace whydiff {

struct RunRequest {
  std::string model;
  /// The quantized or converted twin that the target runs, if any.
  std::string target_model;
  /// By default `exact` and `ort`. For IR the target is OpenVINO, and so is the reference if exact lacks a layer.
  std::optional<std::string> reference;
  std::optional<std::string> target;
  InputRequest inputs;
  /// Set by a caller that has read the two already.
  const Model* read_model = nullptr;
  const Model* read_twin = nullptr;
};

/// Runs a model on the SPECs that the report's sides have as labels, and completes the report. Without `samples`, it
/// gathers those of the request there.
Report run_live(const RunRequest& request, const Options& options, std::vector<Sample>& samples, Report report);

}  // namespace whydiff
