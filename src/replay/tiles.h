#pragma once

#include <optional>

#include "replay/expectation.h"

// Fast convolutions, such as Winograd's, transform tiles of the image and of the filter. That rounds more than plain
// sums do, and most at a tile's edges, in the same way down the rows as across the columns.

namespace whydiff {

/// The side of the tiles with which a convolution's errors repeat, if they do. That takes two tiles each way.
std::optional<std::int64_t> tile_shown(const Truth& truth, const Expectation& expectation, const Tensor& got);

/// `got`, with each error made as much smaller as its place in such a tile made it larger. Nothing unless the step has
/// a convolution that can be tiled.
std::optional<Tensor> without_tiling(const Truth& truth, const Expectation& expectation, const Tensor& got,
                                     std::int64_t tile);

}  // namespace whydiff
