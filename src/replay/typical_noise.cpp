#include "replay/typical_noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "exact/layout.h"
#include "exact/traits.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

/// Enough for a figure of one digit.
constexpr std::int64_t kValuesForNoise = 1024;
constexpr std::int64_t kLeastKept = 2;

double sampled_rms(const Tensor& tensor) {
  std::vector<double> values;
  for (const std::size_t place : spread_sample(tensor.size(), kValuesForNoise)) values.push_back(tensor.at(place));
  return rms_of(values);
}

bool is_plain_product(const Expectation& expectation) {
  const Node& node = expectation.last();
  const auto is_float_input = [&](std::size_t i) {
    return i < expectation.inputs().size() && traits::is_factor(node, i) && is_float(expectation.inputs()[i].dtype());
  };
  return is_float_input(0) && is_float_input(1) && !traits::is_factor(node, 2) && !expectation.work().approximates;
}

/// Both factors of each term are off by a roundoff, and the terms' errors are unrelated.
double noise_of_product(const Expectation& expectation) {
  const double terms = std::max(expectation.work().terms, 1.0);
  return expectation.scenario().arithmetic.roundoff_of(expectation.type()) * std::numbers::sqrt2 * std::sqrt(terms) *
         sampled_rms(expectation.inputs()[0]) * sampled_rms(expectation.inputs()[1]) / expectation.extent().rms;
}

/// Keeps a few places along each axis that it shares with the result, other than the last.
Tensor thinned(Tensor tensor, const Shape& result) {
  const std::int64_t row = std::max<std::int64_t>(result.empty() ? 1 : result.back(), 1);
  std::int64_t rows_left = std::max(kValuesForNoise / row, kLeastKept);
  for (std::size_t back = 2; back <= result.size(); ++back) {
    const std::int64_t extent = result[result.size() - back];
    const std::int64_t kept = std::min(extent, std::max(rows_left, kLeastKept));
    rows_left /= std::max<std::int64_t>(kept, 1);
    const auto axis = std::ssize(tensor.shape()) - static_cast<std::int64_t>(back);
    if (axis < 0 || tensor.shape()[axis] != extent || kept == extent) continue;
    Shape places(kept);
    for (std::int64_t i = 0; i < kept; ++i) places[i] = (2 * i + 1) * extent / (2 * kept);
    tensor = exact::taken(tensor, axis, places);
  }
  return tensor;
}

}  // namespace

bool has_typical_noise(const Expectation& expectation) {
  const Expectation::Work& work = expectation.work();
  return work.arithmetic == NodeList{expectation.scenario().nodes.back()} &&
         (!work.multiplies || is_plain_product(expectation));
}

double typical_noise(const Expectation& expectation) {
  if (expectation.work().multiplies) return noise_of_product(expectation);
  const auto thin = [&](const Tensor& input) { return thinned(input, expectation.value().shape()); };
  if (const std::optional<double> share = expectation.noise_with_inputs(thin)) return *share;
  // Its inputs do not lie along its result's axes.
  return rms_of(expectation.noisy_change({})) / expectation.extent().rms;
}

}  // namespace whydiff
