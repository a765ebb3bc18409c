#pragma once

#include <string>
#include "findings/options.h"
#include "findings/report.h"
#include "inputs/inputs.h"

namespace whydiff {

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
