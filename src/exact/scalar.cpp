#include "exact/scalar.h"

#include <bit>

#include "exact/curves.h"

namespace whydiff::exact {

double maximum_of(std::span<const double> values) {
  constexpr std::size_t kLeastForVectors = 16;
  double maximum = -kInf;
  if (values.size() >= kLeastForVectors) return curves().maximum(values);
  for (const double value : values) maximum = larger(maximum, value);
  return maximum;
}

void softmax_in_place(std::span<double> values, const Sums& sums) {
  const double maximum = maximum_of(values);
  for (double& value : values) value -= maximum;
  curves().exp(values);
  const double share = 1 / sum_of(values, sums);
  for (double& value : values) value *= share;
}

void log_softmax_in_place(std::span<double> values, const Sums& sums) {
  const double maximum = maximum_of(values);
  for (double& value : values) value -= maximum;
  const double log_sum = std::log(sum_of(values, sums, [](double x) { return std::exp(x); }));
  for (double& value : values) value -= log_sum;
}

Integers sort_keys(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    Integers keys = Integers::copy_of(tensor);
    for (Index& key : keys) key ^= order_flip(tensor.dtype());
    return keys;
  }
  const Reals values(tensor);
  Integers keys = Integers::uninitialized(tensor.shape());
  for (Index i = 0; i < keys.size(); ++i) {
    if (std::isnan(values[i])) throw Unsupported("the specification does not say where NaN sorts");
    const auto size = std::bit_cast<Index>(std::abs(values[i]));
    keys[i] = values[i] < 0 ? -size : size;
  }
  return keys;
}

}  // namespace whydiff::exact
