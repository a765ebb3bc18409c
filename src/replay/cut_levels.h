#pragma once

#include <cstdint>
#include <span>

namespace whydiff {

/// Whether the levels that are one step off show that a kernel cuts its fractions off instead of rounding them.
bool are_cut(std::span<const std::int64_t> expected, std::span<const std::int64_t> got);

}  // namespace whydiff
