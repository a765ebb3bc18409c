#pragma once

#include <string>
#include <vector>

#include "findings/doctor_results.h"
#include "runtime/opencl_worker.h"

namespace whydiff {

struct Measurement {
  FloatProfile profile;
  /// A row for each function, from arguments that are the same everywhere.
  Tensor results;
  /// Its position among the report's devices; nothing for the host.
  std::optional<std::int64_t> device;
};

/// Uses the worker's present context. Throws as the worker does.
Measurement measure_device(OpenclWorker& worker, const OpenclDevice& device);

/// Plain C++ float arithmetic, and the C library's functions.
Measurement measure_host();

FloatProfile advertised_by(const OpenclDevice& device);

/// What will make their results differ. Those without results are compared by their profiles alone.
Facts differences_between(const std::vector<Measurement>& measurements);

}  // namespace whydiff
