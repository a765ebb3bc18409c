#pragma once

#include "core/source.h"

namespace whydiff {

/// Reads `count` elements of any type into `values`. `scratch` has room for as many doubles.
inline void read_doubles(const TensorReader& reader, std::int64_t first, std::int64_t count, std::byte* scratch,
                         double* values) {
  convert_elements(reader.dtype(), reader.read(first, count, scratch), DType::f64, reinterpret_cast<std::byte*>(values),
                   count);
}

}  // namespace whydiff
