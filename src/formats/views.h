#pragma once

#include <memory>
#include <vector>

#include "core/source.h"

// Readers that show another reader's elements differently, in bounded memory.
namespace whydiff::formats {

using Reader = std::shared_ptr<const TensorReader>;

/// The same bytes as another type and shape. The type is as wide as the reader's, or a multiple of that.
Reader reinterpreted(Reader reader, DType dtype, Shape shape);
Reader reshaped(const Reader& reader, Shape shape);

/// Axis i of the result is the reader's axis `order[i]`. The first read does the work: in memory, or for a large
/// tensor in the temporary folder.
Reader permuted(Reader reader, const Shape& order);

/// The first `shape[i]` places along each axis.
Reader cropped(Reader reader, Shape shape);

/// The tensors one after another along an axis. They have one type, and agree in their other extents.
Reader concatenated(std::vector<Reader> pieces, std::size_t axis);

/// f32 values (q - zero point) * scale. A list of several runs along `axis`.
Reader dequantized(Reader reader, std::vector<double> scales, std::vector<double> zero_points, std::size_t axis);

/// Values that were rounded more coarsely than any float type rounds, by quantization or by printing. No operator
/// can be judged by them.
class Coarse : public TensorReader {
 public:
  using TensorReader::TensorReader;
};

/// Marks values in memory so.
Reader coarse(Tensor tensor);

}  // namespace whydiff::formats
