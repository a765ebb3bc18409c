#include "exact/operators/microsoft/bit_fields.h"

#include "exact/layout.h"

namespace whydiff::exact::microsoft {

int field_width(const Call& call, const std::string& attribute) {
  const Index bits = call.int_attribute(attribute, 4);
  if (bits != 2 && bits != 4 && bits != 8)
    throw Unsupported(fmt::format("{} of {} bits is not implemented", call.op_type(), bits));
  return static_cast<int>(bits);
}

Tensor fields_of(const Tensor& bytes, int bits, Index count) {
  require(bytes.dtype() == DType::u8 && !bytes.shape().empty(), "packed values must be an array of u8");
  const Index row_bytes = bytes.shape().back();
  if (row_bytes != ceil_div(count, 8 / bits))
    throw Error("{} values of {} bits do not take {} bytes", count, bits, row_bytes);
  Tensor fields = Tensor::uninitialized(DType::u8, with_extent(bytes.shape(), std::ssize(bytes.shape()) - 1, count));
  const std::span<const std::uint8_t> source = bytes.values<std::uint8_t>();
  const std::span<std::uint8_t> result = fields.writable<std::uint8_t>();
  for (Index row = 0; row * count < fields.size(); ++row) {
    for (Index i = 0; i < count; ++i)
      result[row * count + i] = (source[row * row_bytes + i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
  }
  return fields;
}

}  // namespace whydiff::exact::microsoft
