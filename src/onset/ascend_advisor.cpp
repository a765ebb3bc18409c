#include "onset/ascend_advisor.h"

#include <algorithm>
#include <cmath>

namespace whydiff {
namespace {

/// Ascend's own, which --min-cosine does not change.
constexpr double kMinCosine = 0.99;

bool is_low(const AscendRow& row) { return row.metrics.cosine < kMinCosine; }

}  // namespace

AscendAdvice answer_as_ascend(const std::vector<AscendRow>& rows, const Names& input_nodes) {
  if (const auto row = std::ranges::find(rows, true, &AscendRow::marked_as_overflow); row != rows.end()) {
    return {"FP16 Overflow", std::to_string(row->index),
            "A value of this operator reaches the limit of float16. Keep the operator in float32, or scale its input "
            "down, then compare again."};
  }
  for (const std::string& name : input_nodes) {
    const auto row =
        std::ranges::find_if(rows, [&](const AscendRow& each) { return each.node == name && is_low(each); });
    if (row == rows.end()) continue;
    return {"Input Inconsistent", std::to_string(row->index),
            "The two sides did not get the same input. Give both the same data and preprocessing, AIPP included, then "
            "compare again."};
  }
  const auto last =
      std::find_if(rows.rbegin(), rows.rend(), [](const AscendRow& row) { return !std::isnan(row.metrics.cosine); });
  if (last == rows.rend()) return {};
  const auto first_low = std::ranges::find_if(rows, is_low);
  if (first_low == rows.end()) {
    return {"Global Consistency", "NA",
            "No cosine similarity is below 0.99. If the application is still wrong, look at its post-processing."};
  }
  return {"Global Consistency", std::to_string(first_low->index),
          is_low(*last) ? "The cosine similarity first falls below 0.99 at this operator, and is below it at the end. "
                          "Examine the operator; if the model is quantized, calibrate it again."
                        : "The cosine similarity falls below 0.99 at this operator, but is back by the end. Such a "
                          "single-point error is probably harmless."};
}

}  // namespace whydiff
