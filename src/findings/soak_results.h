#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "findings/finding.h"

namespace whydiff {

/// What `soak` did and measured. The findings say what was wrong.
struct SoakResults {
  /// How requests were handled.
  struct Handling {
    /// In each model's pool.
    int requests = 1;
    /// Whether a request was created for each input.
    bool fresh = false;

    std::string_view policy() const { return fresh ? "fresh" : "reuse"; }
  };

  struct Model {
    std::string path;
    /// The inputs whose outputs could be told apart, and those that were left out as too alike.
    std::int64_t samples = 0;
    std::int64_t alike_samples = 0;
    /// The calls of the baseline, from 1, for which the reference's outputs took its place.
    std::vector<std::int64_t> replaced_baselines;
    /// Whether a baseline that misses the accuracy requirement was allowed for.
    bool has_inaccurate_baseline = false;
  };

  struct Latency {
    double median_ms = 0;
    double p99_ms = 0;
    double max_ms = 0;
  };

  /// The worker's resident memory after some requests.
  struct Reading {
    std::int64_t requests = 0;
    std::int64_t bytes = 0;
  };

  /// A stream that was run in search of a fault.
  struct Stream {
    Handling handling;
    std::int64_t iterations = 0;
    std::int64_t wrong = 0;
    double seconds = 0;
  };

  /// The streams that repeated a failed one as it was.
  struct Control {
    int streams = 0;
    /// Those in which the fault showed again.
    int recurrences = 0;
    std::int64_t iterations = 0;

    int misses() const { return streams - recurrences; }
  };

  /// The streams with another handling, after a failure.
  struct Retry {
    Handling handling;
    int streams = 0;
    /// In all of them.
    std::int64_t iterations = 0;
    /// Whether none had a fault, and each was long enough to show that.
    bool is_clean = false;
    /// Whether the control kept failing meanwhile, too often for chance.
    bool cured = false;
    /// Its first finding's, if it has one.
    std::optional<Cause> cause;
    std::optional<std::int64_t> request;
  };

  /// One for each policy that was tried. The fields below are about the one that failed, or else the first.
  std::vector<Stream> streams;
  Handling handling;
  bool asynchronous = true;
  int batch = 1;
  std::vector<Model> models;
  /// Inferences that ended and were checked.
  std::int64_t iterations = 0;
  /// The numbers of those with a wrong output, in order.
  std::vector<std::int64_t> wrong_requests;
  double seconds = 0;
  Latency latency;
  std::vector<Reading> memory;
  std::vector<Retry> retries;
  Control control;
  /// Of a further stream that was run to see whether growth levels off.
  std::optional<std::int64_t> longer_iterations;

  std::int64_t all_iterations() const {
    std::int64_t total = 0;
    for (const Stream& stream : streams) total += stream.iterations;
    return total;
  }

  /// Frames a second.
  double throughput() const { return seconds > 0 ? static_cast<double>(iterations) * batch / seconds : 0; }
};

}  // namespace whydiff
