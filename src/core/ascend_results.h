#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/role.h"

/// The result table of Ascend's comparison tool, msaccucmp, and what is made of it.
namespace whydiff {

/// The figures of one row, by Ascend's formulas. Unlike `Metrics`, they take in NaN and Inf. A missing one is NaN.
struct AscendMetrics {
  static constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

  struct Moments {
    double mean = 0;
    double deviation = 0;
  };
  struct Sides {
    Moments target;
    Moments reference;
  };

  double cosine = kMissing;
  double max_abs = kMissing;
  double accumulated_relative = kMissing;
  double relative_l2 = kMissing;
  double kl_divergence = kMissing;
  std::optional<Sides> sides;
  double mean_abs = kMissing;
  double rms = kMissing;
  double max_relative = kMissing;
  double mean_relative = kMissing;
};

/// One row of a table. What the table lacks is empty.
struct AscendRow {
  /// Several rows can share one.
  std::int64_t index = 0;
  std::string op_type;
  /// The operator on the target, and those of the reference that it stands for.
  std::string node;
  std::string reference_nodes;
  /// "conv1:output:0" or "conv1:input:1".
  std::string tensor;
  /// As NumPy names them.
  std::string target_type;
  std::string reference_type;
  /// The number of elements.
  std::optional<double> count;
  bool has_counterpart = true;
  bool marked_as_overflow = false;
  bool marked_as_output = false;
  AscendMetrics metrics;
  std::string fail_reason;

  // What whydiff makes of it.
  Role role = Role::intermediate;
  /// Nothing if its figures don't tell.
  std::optional<bool> meets_requirement;

  std::string name() const {
    return !tensor.empty() ? tensor : !node.empty() ? node : "operator " + std::to_string(index);
  }
};

struct AscendAdvice {
  /// The three fields of the one answer that Ascend's advisor gives. Each is "NA" where it has nothing to say.
  std::string detection_type = "NA";
  std::string operator_index = "NA";
  std::string advice = "NA";
  /// In the order of their indexes.
  std::vector<AscendRow> rows;
};

/// Whether a name needs an apostrophe before it: a spreadsheet would take it for a formula, or Ascend for the mark of a
/// missing operator. One that already has apostrophes there gets another, so that reading can take exactly one off.
inline bool needs_apostrophe(std::string_view name) {
  const std::size_t first = name.find_first_not_of("' ");
  return first != std::string_view::npos && std::string_view("=+-@*").find(name[first]) != std::string_view::npos;
}

}  // namespace whydiff
