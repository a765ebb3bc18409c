#pragma once

#include "exact/product.h"

namespace whydiff::exact {

/// A tile with this many columns fills the vectors of every processor.
constexpr Index kColumnMultiple = 24;
/// The most that `multiply_tile` takes. So many of b's columns stay in the second-level cache.
constexpr Index kMostTileColumns = 8 * kColumnMultiple;

/// Writes a · b on this thread, with the widest vectors that the processor has. Each sum takes its terms in order, so
/// the way in which a product is cut into tiles changes no result.
void multiply_tile(const Matrix& a, const Matrix& b, double* product, Index stride);

}  // namespace whydiff::exact
