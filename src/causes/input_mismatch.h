#pragma once

#include <optional>
#include <string>

#include "findings/finding.h"
#include "findings/options.h"

namespace whydiff {

/// A finding if the two sides were given different inputs, with the preprocessing that explains it where one does.
/// A difference beyond storage rounding that still meets the requirement counts only if `outputs_fail`.
std::optional<Finding> find_input_mismatch(const Tensor& reference, const Tensor& target,
                                           const Requirement& requirement, bool outputs_fail);

/// What a float input becomes under the commonest slips in preprocessing.
std::vector<Tensor> usual_mistakes(const Tensor& input);

}  // namespace whydiff
