#pragma once

#include <string>

#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

struct KernelRequest {
  std::string case_file;
  std::string reference;
  std::string target;
};

/// `whydiff kernel`: whether two runs of an OpenCL kernel differ by chaos, rounding or a defect. Throws Error on bad
/// input.
Report diagnose_kernel(const KernelRequest& request, const Options& options);

}  // namespace whydiff
