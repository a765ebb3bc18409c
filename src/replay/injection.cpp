#include "replay/injection.h"

#include <algorithm>
#include <cmath>

namespace whydiff {
namespace {

constexpr double kClampedFrom = 1e4;

}  // namespace

Tensor with_error(const Tensor& computed, const Tensor& replayed, const Tensor& got) {
  if (computed.size() != got.size() || replayed.size() != got.size()) return computed;
  if (!is_float(computed.dtype())) {
    const Tensor narrow = converted(got, computed.dtype());
    const std::size_t width = size_of(computed.dtype());
    Tensor result = Tensor::uninitialized(computed.dtype(), computed.shape());
    for (std::size_t at = 0; at < result.byte_size(); at += width) {
      const bool erred = !std::equal(narrow.data() + at, narrow.data() + at + width, replayed.data() + at);
      std::copy_n((erred ? narrow : computed).data() + at, width, result.writable_data() + at);
    }
    return result;
  }
  Tensor result = rounded_to(computed, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  const std::span<double> values = result.writable<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double due = replayed.values<double>()[i];
    const double made = wide_got.values<double>()[i];
    if (due == made || (std::isnan(due) && std::isnan(made))) continue;
    // Beside a value that was clamped, the last digits of what it should have been are huge.
    const bool is_clamped = made != 0 && std::abs(due) > kClampedFrom * std::abs(made);
    values[i] = std::isfinite(due) && std::isfinite(made) && !is_clamped ? (values[i] - due) + made : made;
  }
  return result;
}

}  // namespace whydiff
