#pragma once

#include <optional>
#include "core/statistics.h"

namespace whydiff {

/// Whether the shapes differ at most by axes of extent 1, which dumps often drop.
bool same_extents(const Shape& a, const Shape& b);
/// Nothing if the shapes don't agree.
std::optional<Metrics> measure_alike(const Tensor& reference, const Tensor& target);

/// The error_level of the pair; Inf if the shapes don't agree.
double level_between(const Tensor& reference, const Tensor& target);

/// The largest finite magnitude.
double peak_of(const Tensor& tensor);

}  // namespace whydiff
