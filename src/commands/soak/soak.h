#pragma once

#include <optional>

#include "findings/options.h"
#include "findings/report.h"
#include "inputs/inputs.h"

namespace whydiff {

struct SoakRequest {
  /// They run at once, in one process.
  Names models;
  std::string target = "ort";
  /// If empty, exact; or for OpenVINO's IR, its CPU in f32.
  std::string reference;
  InputRequest inputs;
  /// In each model's pool. Here and below, 0 leaves it to whydiff.
  int requests = 0;
  /// Distinct inputs for each model.
  int samples = 0;
  int batch = 0;
  std::int64_t iterations = 0;
  double seconds = 0;
  /// Whether a request is created for each input. If unset, a pool is reused first, and then that is tried too.
  std::optional<bool> fresh;
  bool synchronous = false;
  /// The bytes by which memory may grow before a stream is stopped.
  std::int64_t most_growth = std::int64_t{1} << 30;
};

/// Throws Error on bad input.
Report soak(const SoakRequest& request, const Options& options);

}  // namespace whydiff
