#pragma once

#include <cstdint>

// What the readers refuse. Each limit is above anything real, and stops a damaged file from exhausting the machine.
namespace whydiff::formats {

/// Of an npy file. NumPy itself refuses headers above 10,000 bytes.
constexpr std::int64_t kMaxHeaderBytes = 1 << 20;
/// The format's own limit.
constexpr std::int64_t kMaxSafetensorsHeaderBytes = 100'000'000;
/// One operator's header takes a few hundred bytes for each tensor.
constexpr std::int64_t kMaxAscendHeaderBytes = 4 << 20;
/// Of one operator; a Concat may have thousands.
constexpr std::size_t kMaxAscendTensors = 16384;
/// NumPy's own limit.
constexpr std::size_t kMaxRank = 64;
/// Of one compressed tensor, which is unpacked to the temporary folder.
constexpr std::int64_t kMaxUnpackedBytes = std::int64_t{64} << 30;
/// Room for a million tensors.
constexpr std::int64_t kMaxManifestBytes = 256 << 20;
/// Of Ascend's or RKNN's list of names, which has a line for each file.
constexpr std::int64_t kMaxNameListBytes = 128 << 20;
/// Polygraphy's files, the deepest that are read, have nine levels.
constexpr int kMaxJsonDepth = 16;
/// Of one file or folder.
constexpr std::size_t kMaxTensors = 1'000'000;
/// Ascend's dumps, the deepest known, have five levels.
constexpr std::size_t kMaxFolderDepth = 32;
/// Of the text or the variable-length integers of one tensor, which are decoded in memory.
constexpr std::int64_t kMaxDecodedBytes = 1 << 30;
/// A table's title and column names.
constexpr std::size_t kMaxHeadingLines = 100;
/// A photograph of 100 megapixels fits.
constexpr std::int64_t kMaxPixels = 1 << 27;

}  // namespace whydiff::formats
