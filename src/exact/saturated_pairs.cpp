#include "exact/saturated_pairs.h"

#include <cmath>

#include "exact/convolve.h"
#include "exact/layout.h"
#include "exact/scope.h"
#include "exact/traits.h"

namespace whydiff::exact {
namespace {

struct Grid {
  DType type;
  Reals scales;
  Reals zeros;
};

/// With one scale, or one for each place along `axis`.
std::optional<Grid> grid_of(const Call& call, Index position, std::optional<Index> axis) {
  const Node* source = call.scope().producer(call.node().inputs[position]);
  if (source == nullptr || !traits::dequantizes(*source) || source->inputs.size() < 2) return std::nullopt;
  const std::optional<Value> scale = call.scope().find(source->inputs[1]);
  const bool has_zero = source->inputs.size() > 2 && !source->inputs[2].empty();
  // The zero point has the type of the integers, which may be gone by now.
  const std::optional<Value> typed = call.scope().find(source->inputs[has_zero ? 2 : 0]);
  if (!scale || !typed || (has_zero && typed->tensor.size() != scale->tensor.size())) return std::nullopt;
  const bool is_per_channel = axis && wrapped(source->get<Index>("axis", 1), call.rank(position)) == *axis &&
                              scale->tensor.shape() == Shape{call.shape(position)[*axis]};
  if (scale->tensor.size() != 1 && !is_per_channel) return std::nullopt;
  return Grid{typed->type, Reals(scale->tensor), has_zero ? Reals(typed->tensor) : Reals::zeros(scale->tensor.shape())};
}

Reals levels_of(const Tensor& values, const Grid& grid, Index run) {
  Reals levels = Reals::copy_of(values);
  for (Index i = 0; i < levels.size(); ++i) {
    const Index channel = i / run % grid.scales.size();
    levels[i] =
        (grid.scales[channel] == 0 ? 0 : std::nearbyint(levels[i] / grid.scales[channel])) + grid.zeros[channel];
  }
  return levels;
}

}  // namespace

bool saturates(const Call& call, DType activations, DType weights) {
  return call.sums().saturates_pairs && activations == DType::u8 && weights == DType::i8;
}

Reals convolution_gains(const Call& call, const Tensor& centred, double zero, const Tensor& weights) {
  const Shape& kernels = weights.shape();
  // The offset restores the raw values, and makes the padding the zero point.
  const Reals gains = convolved(call, centred, weights, pair_saturation(zero, count_of(kernels, 2)));
  // Depthwise kernels widen to 16 bits before they multiply.
  return kernels[1] == 1 && kernels[0] == centred.shape()[1] ? Reals::zeros(gains.shape()) : gains;
}

void IntegerFactors::add(const Reals& gains, Index run, Reals& product) const {
  for (Index i = 0; i < product.size(); ++i) product[i] += gains[i] * scales[i / run % scales.size()];
}

std::optional<IntegerFactors> saturating_factors(const Call& call, Index channel_axis) {
  if (!call.sums().saturates_pairs || call.rank(1) < 2) return std::nullopt;
  std::optional<Grid> left = grid_of(call, 0, std::nullopt);
  // ONNX Runtime makes signed activations unsigned, so that it can use the instruction.
  if (left && left->type == DType::i8)
    left = Grid{DType::u8, left->scales, mapped(left->zeros, [](double zero) { return zero - INT8_MIN; })};
  const std::optional<Grid> right = grid_of(call, 1, channel_axis);
  if (!left || !right || !saturates(call, left->type, right->type)) return std::nullopt;
  return IntegerFactors{levels_of(call.tensor(0), *left, 1),
                        levels_of(call.tensor(1), *right, count_of(call.shape(1), channel_axis + 1)), left->zeros[0],
                        mapped(right->scales, [&](double scale) { return scale * left->scales[0]; })};
}

}  // namespace whydiff::exact
