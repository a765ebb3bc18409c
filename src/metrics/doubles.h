#pragma once

#include <algorithm>
#include <vector>

#include "core/source.h"

namespace whydiff {

/// Calls `visit(position, expected, got)` for each place in [begin, end), with elements of any type as doubles. It
/// holds one block at a time, and stops with false when `visit` returns false.
template <typename Visit>
bool visit_doubles(const TensorReader& reference, const TensorReader& target, std::int64_t begin, std::int64_t end,
                   Visit visit) {
  const std::int64_t block = std::min<std::int64_t>(1 << 13, end - begin);
  std::vector<std::byte> scratch(block * sizeof(double));
  std::vector<double> expected(block);
  std::vector<double> got(block);
  for (std::int64_t first = begin; first < end; first += block) {
    const std::int64_t count = std::min(block, end - first);
    const auto read = [&](const TensorReader& reader, std::vector<double>& values) {
      convert_elements(reader.dtype(), reader.read(first, count, scratch.data()), DType::f64,
                       reinterpret_cast<std::byte*>(values.data()), count);
    };
    read(reference, expected);
    read(target, got);
    for (std::int64_t i = 0; i < count; ++i) {
      if (!visit(first + i, expected[i], got[i])) return false;
    }
  }
  return true;
}

}  // namespace whydiff
