#pragma once

#include "findings/options.h"
#include "findings/report.h"
#include "inputs/inputs.h"

namespace whydiff {

struct FixRequest {
  std::string model;
  std::string output;
  InputRequest inputs;
  /// A JSON report, whose target is the device to convert for.
  std::optional<std::string> like;
};

/// Writes the model in f16, but for the nodes that need f32. Only a model that meets the requirement is written.
Report fix(const FixRequest& request, const Options& options);

}  // namespace whydiff
