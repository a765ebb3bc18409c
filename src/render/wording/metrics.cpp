#include "render/wording/metrics.h"

#include <fmt/core.h>

#include <cmath>

namespace whydiff {
namespace {

/// A part is worth naming if its error is this many times the whole tensor's.
constexpr double kHiddenRatio = 2;

}  // namespace

std::string part_text(const Part& part) {
  Names ranges;
  for (std::size_t axis = 0; axis < part.begin.size(); ++axis) {
    const auto [begin, end] = std::pair(part.begin[axis], part.end[axis]);
    ranges.push_back(end == begin + 1 ? std::to_string(begin) : fmt::format("{}:{}", begin, end));
  }
  const std::string error = part.peak == 0 ? fmt::format("values of up to {:.2g} in place of zeros", part.max_abs)
                            : part.is_centred
                                ? fmt::format("relative L2 {:.2g} without the common offset", part.relative_l2)
                                : fmt::format("relative L2 {:.2g}", part.relative_l2);
  const std::string among = std::isinf(part.ceiling) ? "" : fmt::format("the values up to {:.3g} of ", part.peak);
  return fmt::format("{} in {}[{}]", error, among, joined(ranges, ", "));
}

std::string requirement_text(const Requirement& requirement) {
  std::string text = fmt::format("cosine at least {}, relative L2 error at most {}", requirement.min_cosine,
                                 requirement.max_relative_l2);
  if (requirement.atol > 0) text += fmt::format(", or no error above {}", requirement.atol);
  if (requirement.max_mismatch > 0)
    text += fmt::format("; {:g}% of integers may differ", 100 * requirement.max_mismatch);
  return text;
}

std::string error_text(const Metrics& metrics) {
  if (metrics.unequal_count == 0) return "equal";
  if (metrics.non_finite_mismatches > 0) {
    return fmt::format(
        "{} NaN or Inf in {} of {}",
        metrics.reference.nan_count + metrics.reference.inf_count == 0 ? "unexpected" : "the sides disagree on",
        with_commas(metrics.non_finite_mismatches), counted(metrics.count, "value"));
  }
  if (!is_float(metrics.reference.dtype) || !is_float(metrics.target.dtype)) {
    return fmt::format("{} of {} unequal", with_commas(metrics.unequal_count), counted(metrics.count, "value"));
  }
  if (metrics.parts.empty() || metrics.parts[0].relative_l2 < kHiddenRatio * metrics.relative_l2) {
    return fmt::format("relative L2 {:.2g}, cosine {:.4f}", metrics.relative_l2, metrics.cosine);
  }
  return fmt::format("{}, against {:.2g} over the whole tensor", part_text(metrics.parts[0]), metrics.relative_l2);
}

Evidence part_evidence(const Part& part) {
  Evidence evidence{
      {"begin", part.begin}, {"end", part.end}, {"relative_l2", part.relative_l2}, {"max_abs", part.max_abs}};
  if (part.is_centred) evidence.push_back({"centred", true});
  if (!std::isinf(part.ceiling)) evidence.push_back({"below", part.ceiling});
  return evidence;
}

}  // namespace whydiff
