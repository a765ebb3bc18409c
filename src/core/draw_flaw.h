#pragma once

#include <cstdint>

namespace whydiff {

/// Why some values cannot be a random operator's results.
enum class DrawFlaw : std::uint8_t { not_finite, impossible_value, frequency, mean, spread };

}  // namespace whydiff
