#pragma once

#include <optional>

#include "core/statistics.h"

namespace whydiff {

/// What an output is judged by: masks that the target holds as other values are left out. Nothing if the shapes don't
/// agree.
std::optional<Metrics> measure_output(const Tensor& reference, const Tensor& target);

}  // namespace whydiff
