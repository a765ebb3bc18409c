#include "exact/array.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"
#include "core/parallel.h"

namespace whydiff::exact {
namespace {

/// Fewer elements than this take less time than handing them to another thread.
constexpr Index kElementsPerTask = 1 << 14;

}  // namespace

void in_ranges(Index count, Index cost, const std::function<void(Index, Index)>& task) {
  const Index length = std::max<Index>(kElementsPerTask / std::max<Index>(cost, 1), 1);
  parallel_for(ceil_div(count, length), [&](Index i) { task(i * length, std::min(count, (i + 1) * length)); });
}

Tensor copy_as(const Tensor& tensor, DType type) {
  Tensor copy = Tensor::uninitialized(type, tensor.shape());
  in_ranges(copy.size(), 1, [&](Index first, Index last) {
    convert_elements(tensor.dtype(), tensor.data() + first * size_of(tensor.dtype()), type,
                     copy.writable_data() + first * size_of(type), last - first);
  });
  return copy;
}

Reals mapped_in_blocks(const Tensor& x, const std::function<void(std::span<double>)>& function, Index length) {
  Reals y = Reals::uninitialized(x.shape());
  in_ranges(ceil_div(x.size(), std::max<Index>(length, 1)), length, [&](Index first_block, Index last_block) {
    for (Index block = first_block; block < last_block; ++block) {
      const Index first = block * length;
      const Index count = std::min(length, x.size() - first);
      convert_elements(x.dtype(), x.data() + first * size_of(x.dtype()), DType::f64,
                       reinterpret_cast<std::byte*>(&y[first]), count);
      function({&y[first], static_cast<std::size_t>(count)});
    }
  });
  return y;
}

double as_declared(double value, DType type) {
  const double rounded = round_to(type, value);
  return std::isinf(rounded) ? value : rounded;
}

std::pair<Index, Index> range_of(DType integer_type) {
  switch (integer_type) {
    case DType::boolean: return {0, 1};
    case DType::u2: return {0, 3};
    case DType::i2: return {-2, 1};
    case DType::u4: return {0, 15};
    case DType::i4: return {-8, 7};
    case DType::u8: return {0, UINT8_MAX};
    case DType::i8: return {INT8_MIN, INT8_MAX};
    case DType::u16: return {0, UINT16_MAX};
    case DType::i16: return {INT16_MIN, INT16_MAX};
    case DType::u32: return {0, UINT32_MAX};
    case DType::i32: return {INT32_MIN, INT32_MAX};
    case DType::u64: return {0, INT64_MAX};
    default: return {INT64_MIN, INT64_MAX};
  }
}

bool fits(double value, DType integer_type) {
  const auto [least, greatest] = range_of(integer_type);
  const double beyond = integer_type == DType::u64 ? 0x1p64 : static_cast<double>(greatest) + 1;
  return std::trunc(value) >= static_cast<double>(least) && value < beyond;
}

Value truncated(const Reals& x, DType integer_type) {
  for (const double value : x) {
    if (!fits(value, integer_type)) {
      throw Unsupported(fmt::format("{} does not fit in {}, so the result is undefined", value, name_of(integer_type)));
    }
  }
  return x.as(integer_type);
}

}  // namespace whydiff::exact
