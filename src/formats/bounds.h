#pragma once

#include <cstdint>

// What the readers refuse. Each limit is above anything real, and stops a damaged file from exhausting the machine.
namespace whydiff::formats {

/// NumPy itself refuses headers above 10,000 bytes.
constexpr std::int64_t kMaxHeaderBytes = 1 << 20;
/// NumPy's own limit.
constexpr std::size_t kMaxRank = 64;
/// Of one compressed tensor, which is unpacked to the temporary folder.
constexpr std::int64_t kMaxUnpackedBytes = std::int64_t{64} << 30;
/// Room for a million tensors.
constexpr std::int64_t kMaxManifestBytes = 256 << 20;
constexpr int kMaxManifestDepth = 16;

}  // namespace whydiff::formats
