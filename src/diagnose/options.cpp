#include "diagnose/options.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>

namespace whydiff {
namespace {

bool is_discrete(const Metrics& metrics) {
  return !is_float(metrics.reference.dtype) || !is_float(metrics.target.dtype);
}

}  // namespace

bool Requirement::met_by(const Metrics& metrics) const {
  if (metrics.unequal_count == 0) return true;
  if (metrics.non_finite_mismatches > 0) return false;
  if (atol > 0 && metrics.max_abs <= atol) return true;
  if (is_discrete(metrics)) return error_level(metrics) <= max_mismatch;
  return metrics.cosine >= min_cosine && metrics.relative_l2 <= max_relative_l2;
}

double error_level(const Metrics& metrics) {
  if (metrics.unequal_count == 0) return 0;
  if (metrics.non_finite_mismatches > 0 || std::isnan(metrics.relative_l2)) {
    return std::numeric_limits<double>::infinity();
  }
  return is_discrete(metrics) ? static_cast<double>(metrics.unequal_count) / metrics.count : metrics.relative_l2;
}

std::string error_text(const Metrics& metrics) {
  if (metrics.unequal_count == 0) return "equal";
  if (metrics.non_finite_mismatches > 0) {
    return fmt::format("NaN or Inf misplaced in {} of {}", with_commas(metrics.non_finite_mismatches),
                       counted(metrics.count, "value"));
  }
  if (is_discrete(metrics)) {
    return fmt::format("{} of {} unequal", with_commas(metrics.unequal_count), counted(metrics.count, "value"));
  }
  return fmt::format("relative L2 {:.2g}, cosine {:.4f}", metrics.relative_l2, metrics.cosine);
}

}  // namespace whydiff
