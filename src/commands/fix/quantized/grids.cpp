#include "commands/fix/quantized/grids.h"

#include <algorithm>
#include <cmath>

#include "exact/layout.h"

namespace whydiff::requantize {
namespace {

using exact::Index;

/// To even, without a call to the library.
double nearest(double value) {
  constexpr double kShifter = 0x1.8p52;
  return (value + kShifter) - kShifter;
}

Shape shape_of_scales(const Shape& shape, const Sharing& sharing) {
  if (!sharing.axis) return {};
  const Index extent = shape[*sharing.axis];
  return sharing.block == 0 ? Shape{extent}
                            : exact::with_extent(shape, *sharing.axis, exact::ceil_div(extent, sharing.block));
}

/// Calls visit(position of a value, position of its scale).
template <typename Visit>
void for_each_value(const Shape& shape, const Sharing& sharing, const Visit& visit) {
  const Index extent = sharing.axis ? shape[*sharing.axis] : 1;
  const Index inner = exact::count_of(shape, sharing.axis ? *sharing.axis + 1 : 0);
  const Index size = element_count(shape);
  const Index step = sharing.block > 0 ? 1 : 0;
  const Index blocks = sharing.block > 0 ? exact::ceil_div(extent, sharing.block) : 0;
  for (Index first = 0, outer = 0; first < size; ++outer) {
    for (Index place = 0; place < extent; ++place, first += inner) {
      const Index scale = sharing.block > 0 ? (outer * blocks + place / sharing.block) * inner : place;
      for (Index i = 0; i < inner; ++i) visit(first + i, scale + i * step);
    }
  }
}

}  // namespace

Levels Levels::of(DType type, bool is_symmetric) {
  const auto [low, high] = exact::range_of(type);
  return {type, static_cast<double>(low), static_cast<double>(high), is_symmetric};
}

double Levels::middle() const { return std::ceil((low + high) / 2) + 0.0; }

bool has_16_bits(DType levels) { return levels == DType::u16 || levels == DType::i16; }

std::int64_t bits_of(DType levels) {
  const Levels all = Levels::of(levels, true);
  return std::ilogb(all.high - all.low + 1);
}

DType with_bits(DType levels, std::int64_t bits) {
  const bool is_signed = exact::range_of(levels).first < 0;
  return bits == 16 ? is_signed ? DType::i16 : DType::u16 : is_signed ? DType::i8 : DType::u8;
}

Grid Grid::spanning(double low, double high, const Levels& levels, DType scale_type) {
  std::tie(low, high) = std::pair(std::min(low, 0.0), std::max(high, 0.0));
  const double step = levels.is_symmetric ? std::max(-low, high) / (levels.high - levels.middle())
                                          : (high - low) / (levels.high - levels.low);
  const double scale = step < format_of(DType::f32).smallest_normal
                           ? 1
                           : std::max(round_to(scale_type, step), format_of(scale_type).smallest_subnormal);
  return {levels.type, scale,
          levels.is_symmetric ? levels.middle() : std::min(nearest(levels.low - low / scale), levels.high), scale_type};
}

double Grid::low() const { return (Levels::of(type, true).low - zero) * scale; }

double Grid::high() const { return (Levels::of(type, true).high - zero) * scale; }

bool Grid::is_symmetric() const { return zero == Levels::of(type, true).middle(); }

Tensor error_on(const Grid& grid, const Tensor& tensor, std::span<const double> gains) {
  const exact::Reals values(tensor);
  Tensor errors = Tensor::uninitialized(DType::f32, tensor.shape());
  const std::span<float> results = errors.writable<float>();
  const double low = grid.low();
  const double high = grid.high();
  exact::in_ranges(values.size(), 1, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const double gain = gains.empty() ? 1 : gains[i % gains.size()];
      const double kept = nearest(std::clamp(values[i] / gain, low, high) / grid.scale) * grid.scale * gain;
      const auto error = static_cast<float>(kept - values[i]);
      results[i] = std::isfinite(error) ? error : 0;
    }
  });
  return errors;
}

Tensor QuantizedWeight::dequantized() const {
  Tensor result = exact::copy_as(levels, DType::f32);
  const std::span<float> values = result.writable<float>();
  const exact::Reals steps(scales);
  const exact::Reals offsets(zeros);
  for_each_value(levels.shape(), sharing, [&](Index i, Index group) {
    values[i] = static_cast<float>((values[i] - offsets[group]) * steps[group]);
  });
  return result;
}

double QuantizedWeight::step() const {
  double sum = 0;
  for (const double scale : exact::Reals(scales)) sum += scale * scale;
  return std::sqrt(sum / static_cast<double>(scales.size()));
}

QuantizedWeight quantized(const Tensor& values, const Levels& levels, const Sharing& sharing, DType scale_type,
                          std::span<const double> least_scales) {
  Tensor copy = exact::copy_as(values, DType::f32);
  const std::span<float> weights = copy.writable<float>();
  const Shape shape = shape_of_scales(values.shape(), sharing);
  exact::Reals lows = exact::Reals::zeros(shape);
  exact::Reals highs = exact::Reals::zeros(shape);
  for_each_value(values.shape(), sharing, [&](Index i, Index group) {
    lows[group] = std::min<double>(lows[group], weights[i]);
    highs[group] = std::max<double>(highs[group], weights[i]);
  });
  exact::Reals scales = exact::Reals::zeros(shape);
  exact::Reals zeros = exact::Reals::zeros(shape);
  // Of so few levels, the one that a symmetric grid has over on its negative side is worth a change of sign.
  const bool uses_sign = levels.is_symmetric && levels.high - levels.low < 16;
  for (Index group = 0; group < scales.size(); ++group) {
    const Grid grid = Grid::spanning(lows[group], highs[group], levels);
    const double extreme = -lows[group] > highs[group] ? lows[group] : highs[group];
    const double scale = uses_sign ? extreme / (levels.low - grid.zero)
                                   : std::max(grid.scale, least_scales.empty() ? 0 : least_scales[group]);
    scales[group] = round_to(scale_type, scale) == 0 ? 1 : round_to(scale_type, scale);
    zeros[group] = grid.zero;
  }
  for_each_value(values.shape(), sharing, [&](Index i, Index group) {
    weights[i] =
        static_cast<float>(std::clamp(nearest(weights[i] / scales[group]) + zeros[group], levels.low, levels.high));
  });
  return {exact::copy_as(copy, levels.type), converted(scales.tensor(), scale_type),
          converted(zeros.tensor(), levels.type), sharing};
}

Tensor scaled_along(const Tensor& values, std::int64_t axis, std::span<const double> gains) {
  Tensor result = exact::copy_as(values, DType::f32);
  const std::span<float> scaled = result.writable<float>();
  for_each_value(values.shape(), {axis}, [&](Index i, Index place) { scaled[i] *= static_cast<float>(gains[place]); });
  return result;
}

void raise_peaks(std::vector<double>& peaks, const Tensor& values, std::int64_t axis) {
  const exact::Reals reals(values);
  peaks.resize(values.shape()[axis]);
  for_each_value(values.shape(), {axis},
                 [&](Index i, Index place) { peaks[place] = std::max(peaks[place], std::abs(reals[i])); });
}

std::vector<double> balancing_gains(std::span<const double> activation_peaks, std::span<const double> weight_peaks) {
  std::vector<double> gains(activation_peaks.size());
  std::ranges::transform(activation_peaks, weight_peaks, gains.begin(), [](double activation, double weight) {
    return activation > 0 && weight > 0 && std::isfinite(activation) ? std::sqrt(activation / weight) : 0;
  });
  std::vector<double> sorted = gains;
  std::ranges::sort(sorted);
  const double usual = sorted[sorted.size() / 2];
  // A channel that was quiet in the samples is not raised, since it may not be on other inputs.
  for (double& gain : gains) gain = usual > 0 ? std::max(gain / usual, 1.0) : 1;
  return gains;
}

std::vector<double> inverted(std::vector<double> gains) {
  for (double& gain : gains) gain = 1 / gain;
  return gains;
}

}  // namespace whydiff::requantize
