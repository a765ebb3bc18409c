#pragma once

#include <optional>

#include "core/source.h"
#include "findings/finding.h"
#include "findings/options.h"

namespace whydiff {

/// A difference beyond storage rounding that still meets the requirement counts only if `outputs_fail`.
bool is_suspect_input(bool meets_requirement, double level, bool outputs_fail);

/// A finding if the two sides were given different inputs, with the preprocessing that explains it where one does.
/// An input that only does not fit the target's type is still the same input.
std::optional<Finding> find_input_mismatch(const Tensor& reference, const Tensor& target,
                                           const Requirement& requirement, bool outputs_fail);
/// For a suspect input that may be too large to load.
std::optional<Finding> find_input_mismatch(const TensorReader& reference, const TensorReader& target,
                                           const std::optional<Metrics>& metrics, const Options& options,
                                           bool outputs_fail);

/// What a float input becomes under the commonest slips in preprocessing.
std::vector<Tensor> usual_mistakes(const Tensor& input);

}  // namespace whydiff
