#include "commands/kernel/frames.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace whydiff::kernel {

void Layout::add(Result result) {
  result.first = size;
  result.count = element_count(result.shape);
  result.is_shared = (result.shape.empty() ? 1 : result.shape[0]) % items != 0;
  result.width = result.is_shared ? result.count : result.count / items;
  size += result.count;
  results.push_back(std::move(result));
}

const Layout::Result& Layout::result_at(std::size_t element) const {
  return *std::ranges::find_if(results, [&](const Result& result) { return element < result.first + result.count; });
}

std::size_t Layout::owner_of(std::size_t element) const {
  const Result& result = result_at(element);
  return result.is_shared ? items : (element - result.first) / result.width;
}

void append_values(const Tensor& tensor, std::size_t first, std::size_t count, Row& row) {
  row.resize(row.size() + count);
  double* values = row.data() + row.size() - count;
  convert_elements(tensor.dtype(), tensor.data() + first * size_of(tensor.dtype()), DType::f64,
                   reinterpret_cast<std::byte*>(values), count);
  if (tensor.dtype() != DType::i64 && tensor.dtype() != DType::u64) return;
  // Above 2^53 the low bits would be lost, so they are folded into the last ones that remain.
  constexpr std::uint64_t kLowBits = 0x7ff;
  for (std::size_t i = 0; i < count; ++i) {
    if (std::abs(values[i]) < 0x1p53) continue;
    const std::uint64_t bits = tensor.values<std::uint64_t>()[first + i];
    const double high = tensor.dtype() == DType::u64 ? static_cast<double>(bits & ~kLowBits)
                                                     : static_cast<double>(static_cast<std::int64_t>(bits & ~kLowBits));
    values[i] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(high) ^ (bits & kLowBits));
  }
}

Row Frames::row(std::size_t frame) const {
  Row values;
  for (const Tensor& result : results) append_values(result, frame * result.shape()[1], result.shape()[1], values);
  return values;
}

Sample Frames::as_state(std::size_t frame, const Layout& layout, Sample sample) const {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Layout::Result& result = layout.results[i];
    if (!result.state) continue;
    Tensor state = Tensor::uninitialized(results[i].dtype(), result.shape);
    std::memcpy(state.writable_data(), results[i].data() + frame * state.byte_size(), state.byte_size());
    sample[*result.state] = state;
  }
  return sample;
}

double median(std::vector<double> values) {
  if (values.empty()) return NAN;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace whydiff::kernel
