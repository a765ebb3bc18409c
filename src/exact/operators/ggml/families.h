#pragma once

// ggml's operators. Each tensor has four axes, of which the last is ggml's first.

#include "exact/registry.h"
#include "ir/ggml/types.h"

namespace whydiff::exact::ggml {

Family elementwise_operators();
Family movement_operators();
Family product_operators();
Family row_operators();
Family sequence_operators();

/// The bytes or the values of weights, read a row at a time.
class Rows {
 public:
  Rows(const Call& call, Index position);

  /// Of the values.
  const Shape& shape() const { return shape_; }
  void read(Index row, std::span<double> values) const;

 private:
  Tensor tensor_;
  Shape shape_;
  /// Set if the tensor holds bytes.
  const whydiff::ggml::Type* packing_ = nullptr;
};

/// As often along each axis as it takes to fill the shape. An axis of one value is left for broadcasting.
Tensor repeated(Tensor tensor, const Shape& shape);

/// What attention adds to its scores: the mask, cut to the queries, and scaled for each head as ALiBi does.
Tensor mask_for(const Call& call, Index position, const Shape& scores);

}  // namespace whydiff::exact::ggml
