#pragma once

#include <optional>
#include <vector>
#include "core/statistics.h"

namespace whydiff {

/// Whether the shapes differ at most by axes of extent 1, which dumps often drop.
bool same_extents(const Shape& a, const Shape& b);
/// Nothing if the shapes don't agree.
std::optional<Metrics> measure_alike(const Tensor& reference, const Tensor& target);

/// The same, and then for each group of far smaller values by itself, such as scores beside boxes or all that lies
/// beside a mask. The groups depend only on the reference. Empty if the shapes don't agree.
std::vector<Metrics> measure_by_scale(const Tensor& reference, const Tensor& target);

/// The error_level of the pair; Inf if the shapes don't agree.
double level_between(const Tensor& reference, const Tensor& target);

/// The largest finite magnitude.
double peak_of(const Tensor& tensor);

}  // namespace whydiff
