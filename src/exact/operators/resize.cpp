// Resize is separable: each axis in turn is replaced by weighted sums along it.

#include <algorithm>
#include <cmath>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Runtimes interpolate integers in f32, which keeps those up to this size within one of their true value.
constexpr double kLargestBlended = 0x1p20;

/// How one axis changes.
struct Axis {
  Index number;
  Index input;
  Index output;
  /// The scale is numerator / denominator, kept apart so that a coordinate that lies on a pixel is exact.
  double numerator;
  double denominator;
  /// The output's length before it is made whole.
  double fractional_output;
  /// The output's length where corners are aligned.
  double corner_length = 0;
  double roi_start = 0;
  double roi_end = 1;

  double scale() const { return numerator / denominator; }
};

double f32(double value) { return round_to(DType::f32, value); }

bool is_legacy(const Call& call) { return call.op_type() == "Upsample" || call.opset() < 11; }

std::string_view transformation(const Call& call) {
  if (is_legacy(call)) return "asymmetric";
  return call.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

std::vector<Axis> axes_by_scales(const Call& call, const Shape& numbers, const Reals& scales) {
  require(scales.size() == std::ssize(numbers), "scales must have an entry for each axis");
  std::vector<Axis> axes;
  for (Index i = 0; i < scales.size(); ++i) {
    const Index input = call.shape(0)[numbers[i]];
    const double scale = f32(scales[i]);
    const double length = f32(static_cast<double>(input) * scale);
    if (!(scale > 0 && length < 0x1p31)) throw Error("{} cannot be a scale", scale);
    axes.push_back({numbers[i], input, scale == 1 ? input : static_cast<Index>(length), scale, 1, length});
  }
  return axes;
}

std::vector<Axis> axes_by_sizes(const Call& call, const Shape& numbers, const Shape& sizes) {
  require(sizes.size() == numbers.size(), "sizes must have an entry for each axis");
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Index input = call.shape(0)[numbers[i]];
    if (sizes[i] < 0 || sizes[i] > INT32_MAX || (input == 0 && sizes[i] > 0))
      throw Error("cannot resize {} values to {}", input, sizes[i]);
    if (input == 0) continue;
    const auto size = static_cast<double>(sizes[i]);
    axes.push_back({numbers[i], input, sizes[i], size, static_cast<double>(input), size});
  }
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty()) return axes;
  const Axis leader =
      policy == "not_larger" ? std::ranges::min(axes, {}, &Axis::scale) : std::ranges::max(axes, {}, &Axis::scale);
  for (Axis& axis : axes) {
    axis.numerator = leader.numerator;
    axis.denominator = leader.denominator;
    axis.fractional_output = static_cast<double>(axis.input) * axis.numerator / axis.denominator;
    require(axis.fractional_output < 0x1p31, "the output is too large");
    axis.output = std::llround(axis.fractional_output);
  }
  return axes;
}

std::vector<Axis> resized_axes(const Call& call) {
  const Shape numbers = checked_axes(call.ints_attribute("axes", first_numbers(call.rank(0))), call.rank(0));
  if (call.has_attribute("scales")) {
    const std::vector<double> scales = call.floats_attribute("scales");
    return axes_by_scales(call, numbers, Reals(Tensor::from_doubles(DType::f64, {std::ssize(scales)}, scales)));
  }
  if (is_legacy(call)) return axes_by_scales(call, numbers, call.reals(1));

  const bool scaled = call.has(2) && call.tensor(2).size() > 0;
  require(scaled != (call.has(3) && call.tensor(3).size() > 0), "it needs one of scales and sizes");
  std::vector<Axis> axes =
      scaled ? axes_by_scales(call, numbers, call.reals(2)) : axes_by_sizes(call, numbers, call.list(3));
  if (transformation(call) != "tf_crop_and_resize" || axes.size() != numbers.size()) return axes;
  const Index count = std::ssize(axes);
  const Reals roi = call.reals(1, {2 * count});
  for (Index i = 0; i < count; ++i) {
    axes[i].roi_start = roi[i];
    axes[i].roi_end = roi[count + i];
    require(std::isfinite(roi[i] - roi[count + i]), "roi must be finite");
    if (scaled && roi[count + i] - roi[i] != 1) {
      throw Unsupported("the specification's text and its shape inference disagree on a crop that is given by scales");
    }
  }
  return axes;
}

/// How coordinates are worked out.
enum class Working : std::uint8_t { exact, f32_quotient, f32_product };

/// Where an output pixel lies in the input.
double source_coordinate(std::string_view mode, const Axis& axis, Index pixel, Working working) {
  const auto rounded = [=](double value) { return working == Working::exact ? value : f32(value); };
  const auto unscaled = [&](double value) {
    if (working == Working::exact) return value * axis.denominator / axis.numerator;
    return f32(working == Working::f32_quotient ? value / f32(axis.scale())
                                                : value * f32(axis.denominator / axis.numerator));
  };
  const auto x = static_cast<double>(pixel);
  const auto last = static_cast<double>(axis.input - 1);
  const auto last_output = axis.corner_length - 1;
  if (mode == "asymmetric") return unscaled(x);
  if (mode == "tf_half_pixel_for_nn") return unscaled(x + 0.5);
  if (mode == "align_corners") return pixel == 0 ? 0 : rounded(x * last / last_output);
  if (mode == "tf_crop_and_resize") {
    if (axis.output == 1) return rounded((axis.roi_start + axis.roi_end) * last / 2);
    const double length = rounded(rounded(x * rounded(axis.roi_end - axis.roi_start)) * last);
    return rounded(rounded(axis.roi_start * last) + rounded(length / last_output));
  }
  if (mode == "pytorch_half_pixel" && axis.output == 1) return 0;
  const double kept = rounded(static_cast<double>(axis.output) / axis.fractional_output);
  const double offset = mode == "half_pixel_symmetric" ? rounded((last + 1) / 2 * (1 - kept)) : 0;
  return rounded(rounded(offset + unscaled(x + 0.5)) - 0.5);
}

/// The text, like PyTorch, spreads the input over the whole output. The standard's cases use the fractional length.
void place_corners(const Call& call, std::vector<Axis>& axes) {
  const bool by_corners = transformation(call) == "align_corners" || transformation(call) == "tf_crop_and_resize";
  for (Axis& axis : axes) {
    axis.corner_length = static_cast<double>(axis.output);
    if (by_corners && axis.output > 1 && axis.fractional_output != axis.corner_length &&
        open_answer(call, {"aligned corners where the scale gives a fractional length",
                           {"those of the whole length", "those of the fractional length"}}) == 1) {
      axis.corner_length = axis.fractional_output;
    }
  }
}

/// For each output pixel its coordinate, or NaN where it takes the extrapolation value.
std::vector<double> source_coordinates(std::string_view mode, const Axis& axis, Working working) {
  std::vector<double> coordinates(axis.output);
  for (Index pixel = 0; pixel < axis.output; ++pixel) {
    const double at = source_coordinate(mode, axis, pixel, working);
    const bool outside = f32(at) < 0 || f32(at) > static_cast<double>(axis.input - 1);
    coordinates[pixel] = mode == "tf_crop_and_resize" && outside ? std::nan("") : at;
  }
  return coordinates;
}

/// -1 for a pixel that takes the extrapolation value.
Shape pixels_nearest_to(const Call& call, const Axis& axis, const std::vector<double>& coordinates) {
  std::string_view rule = call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_legacy(call)) rule = axis.scale() < 1 ? "ceil" : "floor";
  Shape pixels;
  for (const double at : coordinates) {
    double nearest = rule == "ceil" ? std::ceil(at) : std::floor(at);
    if (rule == "round_prefer_floor") nearest = std::ceil(at - 0.5);
    if (rule == "round_prefer_ceil") nearest = std::floor(at + 0.5);
    pixels.push_back(std::isnan(at) ? -1
                                    : static_cast<Index>(clamped(nearest, 0, static_cast<double>(axis.input - 1))));
  }
  return pixels;
}

/// A coordinate right on a boundary is settled by nearest_mode. Beside one, rounding may put it on either side: an f32
/// scale such as 0.6 stands for a fraction that it just misses.
Shape nearest_pixels(const Call& call, const Axis& axis) {
  const std::vector<double> exact = source_coordinates(transformation(call), axis, Working::exact);
  std::vector<double> held = exact;
  for (double& at : held) at = f32(at);
  std::vector<Shape> answers;
  for (std::vector<double> coordinates :
       {source_coordinates(transformation(call), axis, Working::f32_quotient),
        source_coordinates(transformation(call), axis, Working::f32_product), held, exact}) {
    for (Index i = 0; i < axis.output; ++i) {
      if (std::fmod(exact[i], 0.5) == 0) coordinates[i] = exact[i];
    }
    answers.push_back(pixels_nearest_to(call, axis, coordinates));
  }
  if (std::ranges::count(answers, answers[0]) == std::ssize(answers)) return answers[0];
  return answers[open_answer(call, {"the nearest pixel to a point within rounding of a boundary",
                                    {"by dividing in f32", "by multiplying in f32", "by rounding once", "exact"}})];
}

struct Tap {
  Index pixel;
  double weight;
};

std::vector<Tap> taps_around(const Call& call, const Axis& axis, double at, bool cubic) {
  const double stretch = call.flag("antialias") ? std::max(1 / axis.scale(), 1.0) : 1;
  const double reach = (cubic ? 2 : 1) * stretch;
  const double coefficient = call.float_attribute("cubic_coeff_a", -0.75F);
  const bool inside_only = call.flag("exclude_outside");
  std::vector<Tap> taps;
  double total = 0;
  for (auto pixel = static_cast<Index>(std::ceil(at - reach)); static_cast<double>(pixel) < at + reach; ++pixel) {
    const double distance = std::abs(static_cast<double>(pixel) - at) / stretch;
    const double weight = cubic ? cubic_weight(distance, coefficient) : std::max(1 - distance, 0.0);
    if (weight == 0 || (inside_only && (pixel < 0 || pixel >= axis.input))) continue;
    taps.push_back({std::clamp<Index>(pixel, 0, axis.input - 1), weight});
    total += weight;
  }
  if (total == 0) throw Unsupported("Resize has a pixel with no samples, which is undefined");
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

/// Leaves zeros at the pixels that take the extrapolation value.
Tensor interpolated(const Call& call, const Reals& x, const Axis& axis, bool cubic) {
  Reals y = Reals::zeros(with_extent(x.shape(), axis.number, axis.output));
  std::vector<std::vector<Tap>> taps;
  for (const double at : source_coordinates(transformation(call), axis, Working::exact)) {
    taps.push_back(std::isnan(at) ? std::vector<Tap>() : taps_around(call, axis, at, cubic));
  }
  const Index inner = count_of(x.shape(), axis.number + 1);
  in_ranges(y.size() == 0 ? 0 : y.size() / inner, inner, [&](Index first, Index last) {
    for (Index line = first; line < last; ++line) {
      RunningSums running(call.sums(), y.row(line, inner));
      for (const Tap& tap : taps[line % axis.output])
        running.add(x.row(line / axis.output * axis.input + tap.pixel, inner), tap.weight);
      running.finish();
    }
  });
  return y.tensor();
}

/// Puts the extrapolation value wherever a crop reaches outside the input.
Tensor extrapolated(const Call& call, Tensor y, const std::vector<Axis>& axes) {
  if (is_float(y.dtype())) y = converted(y, DType::f64);
  const Tensor fill = Tensor::from_doubles(y.dtype(), {}, std::vector{call.float_attribute("extrapolation_value", 0)});
  for (const Axis& axis : axes) {
    const std::vector<double> exact = source_coordinates(transformation(call), axis, Working::exact);
    const std::vector<double> rounded = source_coordinates(transformation(call), axis, Working::f32_quotient);
    Shape pixels = first_numbers(axis.output);
    for (Index i = 0; i < axis.output; ++i) {
      if (std::isnan(exact[i]) != std::isnan(rounded[i])) throw Unsupported("where this crop ends depends on rounding");
      if (std::isnan(exact[i])) pixels[i] = -1;
    }
    y = taken(y, axis.number, pixels, &fill);
  }
  return y;
}

/// Interpolated integers saturate, as pixels do.
Value in_type(const Tensor& y, DType type) {
  if (is_float(type) || !is_float(y.dtype())) return {y, type};
  const auto least = static_cast<double>(range_of(type).first);
  const auto greatest = static_cast<double>(range_of(type).second);
  return mapped(Reals(y), [=](double value) { return clamped(f32(value), least, greatest); }).as(type);
}

Outputs resize(const Call& call) {
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "cubic"});
  std::vector<Axis> axes = resized_axes(call);
  place_corners(call, axes);
  Tensor y = mode == "nearest" ? call.tensor(0) : Reals(call.tensor(0)).tensor();
  if (mode != "nearest" && !is_float(call.type(0)) &&
      std::ranges::any_of(Reals(y), [](double value) { return std::abs(value) > kLargestBlended; })) {
    throw Unsupported("interpolating integers that f32 does not hold is not implemented");
  }
  for (const Axis& axis : axes) {
    if (axis.scale() == 1 && axis.roi_start == 0 && axis.roi_end == 1) {
      const bool may_shift = transformation(call) == "tf_half_pixel_for_nn" && axis.input > 1 &&
                             (mode != "nearest" || nearest_pixels(call, axis) != first_numbers(axis.input));
      if (!may_shift ||
          open_answer(call, {"tf_half_pixel_for_nn on an axis that keeps its length", {"shifted", "left alone"}}) == 1)
        continue;
    }
    y = mode == "nearest" ? taken(y, axis.number, nearest_pixels(call, axis))
                          : interpolated(call, Reals(y), axis, mode == "cubic");
  }
  return in_type(transformation(call) == "tf_crop_and_resize" ? extrapolated(call, y, axes) : y, call.type(0));
}

constexpr Description kResizing{.kind = Kind::interpolation,
                                .properties = kRoundsCoordinates,
                                .settings = InputSet::from(1),
                                .own_types = InputSet::from(1),
                                .terms = terms::input_coordinates,
                                .result_shape = 3};

constexpr Operator kResizeOperators[] = {
    {"Resize", resize, kResizing, 4,
     "coordinate_transformation_mode:half_pixel|align_corners|asymmetric|pytorch_half_pixel|half_pixel_symmetric|"
     "tf_half_pixel_for_nn mode:nearest|linear|cubic|bilinear|bicubic "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil antialias:flag exclude_outside:flag "
     "cubic_coeff_a:real axes extrapolation_value keep_aspect_ratio_policy"},
    {"Upsample", resize, kResizing, 2, "mode:nearest|linear|cubic|bilinear|bicubic scales"},
};

}  // namespace

Family resize_operators() { return kResizeOperators; }

}  // namespace whydiff::exact
