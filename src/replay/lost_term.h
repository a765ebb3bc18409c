#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/tensor.h"

// The shapes that one term of a sum can have.

namespace whydiff {

/// A column times a row.
struct OuterProduct {
  std::vector<double> values;
  std::vector<double> across;
};

/// A term of a matrix product is a column times a row. Gives the error's nearest such products, along the last axis and
/// along the channels, if they hold more of it than chance would give them.
std::vector<OuterProduct> outer_products_in(std::span<const double> errors, const Shape& shape);

/// A factor with zeros for the term whose values along `axis` are most like `across`.
Tensor without_likeliest_term(const Tensor& factor, std::size_t axis, std::span<const double> across);

/// A term of a reduction, or of a product with one row, is a slice of an input. Visits each that has `size` values.
void visit_slices(const Tensor& input, std::int64_t size, const std::function<void(std::span<const double>)>& visit);

/// A bias has one value for each position along an axis. Visits the input spread over the result in each way that fits.
void visit_broadcasts(const Tensor& input, const Shape& result,
                      const std::function<void(std::span<const double>)>& visit);

}  // namespace whydiff
