#pragma once

#include <cstdint>
#include <optional>

#include "core/statistics.h"
#include "core/text.h"
#include "metrics/requirement.h"

namespace whydiff {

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
