#pragma once

#include <optional>
#include <vector>

#include "findings/misreading.h"

namespace whydiff {

/// How many values lie between neighbours along an axis.
std::int64_t stride_of(const Shape& shape, std::size_t axis);

/// The slips with layouts and strides that code makes with a tensor of this shape.
std::vector<Misreading> misreadings_of(const Shape& shape);
/// The ends of its axes that a vectorised loop may leave out.
std::vector<Misreading> dropped_tails_of(const Shape& shape);

/// The place whose value the reader finds at this one. Nothing if it finds padding, or other memory.
std::optional<std::int64_t> source_of(const Misreading& reading, std::int64_t place);

/// What the reader sees, with zeros where that is unknown.
Tensor misread(const Tensor& tensor, const Misreading& reading);

}  // namespace whydiff
