#pragma once

#include <cstdint>
#include <optional>

#include "core/statistics.h"
#include "core/text.h"

namespace whydiff {

/// How close a tensor must be to count as the same.
struct Requirement {
  double min_cosine = 0.99;
  double max_relative_l2 = 0.05;
  /// The share of an integer or boolean tensor that may differ.
  double max_mismatch = 0;
  /// Excuses a tensor whose errors are all at most this.
  double atol = 0;

  /// By the whole tensor, and by every part of it.
  bool met_by(const Metrics& metrics) const;
  /// The worst part that misses it, if any.
  const Part* failing_part(const Metrics& metrics) const;
};

/// To rank errors by: relative L2 (a far worse part's), the share of labels that differ, Inf for misplaced NaN or Inf.
double error_level(const Metrics& metrics);
/// The error in a few words: "relative L2 0.31, cosine 0.95".
std::string error_text(const Metrics& metrics);

/// For a caller who may never look at the closeup: this many values take some 60 ms.
constexpr std::int64_t kQuickCloseup = 1 << 22;

struct Options {
  Requirement requirement;
  /// The type that the target computes in, if it should not be detected.
  std::optional<DType> precision;
  /// Seconds for each call to a worker.
  double timeout = 300;
  /// Bytes of tensors to hold in memory. The rest go to a temporary file, and a runtime gets the model in windows.
  std::int64_t memory = std::int64_t{1} << 30;
  Names input_nodes;
  Names output_nodes;
  /// Whether to measure the columns of Ascend's table as well.
  bool ascend_metrics = false;
  /// Whether to add a Closeup to the report, and the most values that its tensor may have: it is a slow pass.
  std::optional<std::int64_t> closeup;
  /// The folder to write a reproducer to, if any.
  std::string reproducer;
};

/// For options that no command line has checked. Throws, naming the option as the Python and C++ interfaces do.
void check_ranges(const Options& options);
/// Throws if the reproducer could not be written, before any work is done for it.
void check_reproducer_folder(const Options& options);

}  // namespace whydiff
