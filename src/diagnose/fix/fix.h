#pragma once

#include "core/report.h"
#include "diagnose/inputs.h"
#include "diagnose/options.h"

namespace whydiff {

struct FixRequest {
  std::string model;
  std::string output;
  InputRequest inputs;
};

/// Writes the model in f16, but for a minimal set of nodes. Unless the verdict is a pass, nothing is written.
Report fix(const FixRequest& request, const Options& options);

}  // namespace whydiff
