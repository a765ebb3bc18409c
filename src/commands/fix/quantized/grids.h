#pragma once

#include <optional>

#include "core/tensor.h"

/// Putting values on grids of integers.
namespace whydiff::requantize {

/// A tensor's values below this only mask others, so that their own error does no harm.
constexpr double kMask = -5e3;
/// Outliers are worth moving if the activation's grid then becomes this many times finer.
constexpr double kLeastGainOfBalance = 2;

struct Levels {
  DType type = DType::i8;
  double low = 0;
  double high = 0;
  bool is_symmetric = true;

  /// All that the type has.
  static Levels of(DType type, bool is_symmetric);
  double middle() const;
};

bool has_16_bits(DType levels);
std::int64_t bits_of(DType levels);
/// With the same signedness.
DType with_bits(DType levels, std::int64_t bits);

/// An activation's.
struct Grid {
  DType type = DType::u8;
  double scale = 1;
  double zero = 0;
  DType scale_type = DType::f32;

  /// The finest that holds zero and this range.
  static Grid spanning(double low, double high, const Levels& levels, DType scale_type = DType::f32);
  double low() const;
  double high() const;
  bool is_symmetric() const;
  bool operator==(const Grid&) const = default;
};

/// What rounding and clipping add to each value, once it is divided by the gain of its place along the last axis.
Tensor error_on(const Grid& grid, const Tensor& tensor, std::span<const double> gains = {});

/// Which of a weight's values share a scale: all, those at one place along an axis, or each block along it.
struct Sharing {
  std::optional<std::int64_t> axis;
  std::int64_t block = 0;
};

/// In the shapes that DequantizeLinear takes.
struct QuantizedWeight {
  Tensor levels;
  Tensor scales;
  Tensor zeros;
  Sharing sharing;

  Tensor dequantized() const;
  /// The root of the mean squared scale.
  double step() const;
};

/// `least_scales` has one for each scale, or none.
QuantizedWeight quantized(const Tensor& values, const Levels& levels, const Sharing& sharing, DType scale_type,
                          std::span<const double> least_scales = {});

/// With each place along the axis multiplied by its gain.
Tensor scaled_along(const Tensor& values, std::int64_t axis, std::span<const double> gains);
/// To the largest size at each place along the axis, where that is more.
void raise_peaks(std::vector<double>& peaks, const Tensor& values, std::int64_t axis);
/// To divide an activation's channels by, and multiply its weights' by, so that both share the outliers evenly.
std::vector<double> balancing_gains(std::span<const double> activation_peaks, std::span<const double> weight_peaks);
std::vector<double> inverted(std::vector<double> gains);

}  // namespace whydiff::requantize
