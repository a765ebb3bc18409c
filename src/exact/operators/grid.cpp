// Sampling an image at coordinates that a tensor gives.

#include <algorithm>
#include <cmath>

#include "core/cancel.h"
#include "exact/convolve.h"
#include "exact/layout.h"
#include "exact/open.h"
#include "exact/product.h"
#include "exact/registry.h"
#include "exact/scalar.h"
#include "exact/window.h"

namespace whydiff::exact {
namespace {

/// Farther than any image reaches, and small enough to be an Index.
constexpr double kFarAway = 0x1p40;
constexpr double kCubicCoefficient = -0.75;

struct GridTap {
  Index position;
  double weight;
};

enum class Padding : std::uint8_t { zeros, border, reflection };

/// How an image is read between its pixels and beyond its edges.
struct Sampler {
  /// 1 for the nearest pixel, 2 for linear and 4 for cubic interpolation.
  Index taps_per_axis = 2;
  Padding padding = Padding::zeros;
  bool align_corners = false;
  /// Whether a point beyond the image moves to its edge, and not only the samples around it.
  bool clamps_outer_points = false;

  /// The pixel that stands for one that may be outside, or -1 for zero.
  Index padded(Index pixel, Index extent) const {
    if (pixel >= 0 && pixel < extent) return pixel;
    if (padding == Padding::zeros || extent == 0) return -1;
    if (padding == Padding::border || extent == 1) return std::clamp<Index>(pixel, 0, extent - 1);
    const Index period = align_corners ? 2 * (extent - 1) : 2 * extent;
    const Index phase = wrapped(pixel, period);
    return phase < extent ? phase : period - phase - (align_corners ? 0 : 1);
  }

  /// The pixels and weights that make up the value at a point.
  std::vector<GridTap> taps_at(std::span<const double> point, const Shape& image) const {
    std::vector<GridTap> taps{{0, 1}};
    for (std::size_t axis = 0; axis < image.size(); ++axis) {
      if (!(std::abs(point[axis]) < kFarAway))
        throw Unsupported(fmt::format("sampling at {} is undefined", point[axis]));
      const double at = taps_per_axis == 1 ? std::nearbyint(point[axis]) : point[axis];
      const Index first = static_cast<Index>(std::floor(at)) - (taps_per_axis - 1) / 2;
      std::vector<GridTap> refined;
      for (Index pixel = first; pixel < first + taps_per_axis; ++pixel) {
        const double distance = std::abs(static_cast<double>(pixel) - at);
        const double weight = taps_per_axis == 4 ? cubic_weight(distance, kCubicCoefficient) : 1 - distance;
        const Index source = padded(pixel, image[axis]);
        if (source < 0 || weight == 0) continue;
        for (const GridTap& tap : taps) refined.push_back({tap.position * image[axis] + source, tap.weight * weight});
      }
      taps = std::move(refined);
    }
    return taps;
  }
};

double sample(std::span<const double> image, const std::vector<GridTap>& taps, const Sums& sums) {
  RunningSum sum(sums);
  for (const GridTap& tap : taps) sum.add(tap.weight * image[tap.position]);
  return sum.total();
}

Sampler sampler_of(const Call& call) {
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  Sampler sampler{.align_corners = call.flag("align_corners")};
  if (mode == "nearest") sampler.taps_per_axis = 1;
  if (mode.ends_with("cubic")) sampler.taps_per_axis = 4;
  if (padding != "zeros") sampler.padding = padding == "border" ? Padding::border : Padding::reflection;
  sampler.clamps_outer_points =
      sampler.taps_per_axis == 4 && sampler.padding == Padding::border &&
      open_answer(call, {"what cubic GridSample clamps past a border", {"the samples", "the point"}}) == 1;
  return sampler;
}

struct Coordinate {
  double at;
  /// Whether correct runtimes may take different pixels for the nearest.
  bool is_disputed = false;
};

/// From the grid's [-1, 1] to pixels.
Coordinate in_pixels(const Sampler& sampler, double normalized, Index extent, DType grid_type) {
  const auto length = static_cast<double>(extent);
  const auto unnormalized = [&](DType precision) {
    const double fraction = round_to(precision, normalized + 1) / 2;
    return round_to(precision,
                    sampler.align_corners ? fraction * (length - 1) : round_to(precision, fraction * length) - 0.5);
  };
  const double at = unnormalized(DType::f64);
  const double beyond = std::max(-at, at - (length - 1));
  const double margin = sampler.align_corners ? 0 : 0.5;
  if (sampler.clamps_outer_points && beyond > margin) return {clamped(at, 0, length - 1)};
  if (sampler.taps_per_axis > 1 || grid_type == DType::f64) return {at};
  const double held = round_to(DType::f32, at);
  const bool reflected_tie =
      sampler.padding == Padding::reflection && margin > 0 && beyond > margin && held - std::floor(held) == 0.5;
  return {held, reflected_tie || std::nearbyint(held) != std::nearbyint(unnormalized(DType::f32))};
}

Outputs grid_sample(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 3);
  const Shape image = part_of(shape, 2);
  const Index rank = std::ssize(image);
  const Shape points = part_of(call.shape_of_rank(1, rank + 2), 1, rank + 1);
  const Reals grid = call.reals(1, followed_by(followed_by({shape[0]}, points), {rank}));
  const Reals x = call.reals(0);
  const Sampler sampler = sampler_of(call);
  const DType grid_type = call.type(1);
  const Index plane = element_count(image);
  const Index count = element_count(points);
  Reals y = Reals::uninitialized(followed_by({shape[0], shape[1]}, points));
  Tensor disputed(DType::boolean, y.shape());
  in_ranges(shape[0] * count, shape[1] * sampler.taps_per_axis, [&](Index first, Index last) {
    std::vector<double> point(rank);
    for (Index i = first; i < last; ++i) {
      // The grid lists the innermost axis first.
      bool is_disputed = false;
      for (Index axis = 0; axis < rank; ++axis) {
        const Coordinate coordinate = in_pixels(sampler, grid[i * rank + rank - 1 - axis], image[axis], grid_type);
        point[axis] = coordinate.at;
        is_disputed = is_disputed || coordinate.is_disputed;
      }
      const std::vector<GridTap> taps = sampler.taps_at(point, image);
      for (Index channel = i / count * shape[1]; channel < (i / count + 1) * shape[1]; ++channel) {
        y[channel * count + i % count] = sample(x.row(channel, plane), taps, call.sums());
        disputed.writable<std::uint8_t>()[channel * count + i % count] = is_disputed ? 1 : 0;
      }
    }
  });
  report_undefined(call, 0, disputed, "which pixel is nearest in this GridSample depends on rounding");
  return y.as(call.type(0));
}

Outputs affine_grid(const Call& call) {
  const Shape size = call.list(1);
  require(size.size() == 4 || size.size() == 5, "size must have 4 or 5 entries");
  const Shape image = part_of(size, 2);
  const Index rank = std::ssize(image);
  const Reals theta = call.reals(0, {size[0], rank, rank + 1});
  const bool align_corners = call.flag("align_corners");
  if (align_corners && std::count(image.begin(), image.end(), 1) > 0)
    throw Unsupported("aligning the corners of one pixel is undefined");
  Reals y = Reals::uninitialized(followed_by(followed_by({size[0]}, image), {rank}));
  const Index count = element_count(image);
  Shape at(rank);
  for (Index point = 0; point * rank < y.size(); ++point, advance(at, image)) {
    for (Index output = 0; output < rank; ++output) {
      const auto coefficients = theta.row(point / count * rank + output, rank + 1);
      RunningSum sum(call.sums(), coefficients[rank]);
      for (Index axis = 0; axis < rank; ++axis) {
        const auto offset = static_cast<double>(2 * at[axis] + 1 - image[axis]);
        sum.add(coefficients[rank - 1 - axis] * offset / static_cast<double>(image[axis] - (align_corners ? 1 : 0)));
      }
      y[point * rank + output] = sum.total();
    }
  }
  return y.as(call.type(0));
}

/// What DeformConv's kernel sees of one image: a row for each channel and tap, and a column for each stop.
Reals deformed_patches(const Window& window, std::span<const double> image, std::span<const double> offsets,
                       std::span<const double> mask, Index channels, Index offset_groups, const Sums& sums) {
  const Index rank = std::ssize(window.image);
  const Index plane = element_count(window.image);
  const Index taps = element_count(window.kernel);
  const Index stops = element_count(window.stops);
  const Index shared = channels / offset_groups;
  Reals patches = Reals::uninitialized({channels, taps, stops});
  std::vector<double> point(rank);
  for (Index field = 0; field < offset_groups * taps; ++field) {
    stop_if_cancelled();
    const Shape tap = coordinates_of(field % taps, window.kernel);
    Shape stop(rank);
    for (Index i = 0; i < stops; ++i, advance(stop, window.stops)) {
      for (Index axis = 0; axis < rank; ++axis) {
        const Index regular =
            stop[axis] * window.strides[axis] + tap[axis] * window.dilations[axis] - window.pads_before[axis];
        point[axis] = static_cast<double>(regular) + offsets[(field * rank + axis) * stops + i];
      }
      const std::vector<GridTap> around = Sampler().taps_at(point, window.image);
      const double gain = mask.empty() ? 1 : mask[field * stops + i];
      for (Index channel = field / taps * shared; channel < (field / taps + 1) * shared; ++channel) {
        patches[(channel * taps + field % taps) * stops + i] =
            gain * sample(image.subspan(channel * plane, plane), around, sums);
      }
    }
  }
  return patches;
}

Outputs deform_conv(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 3);
  const Shape& weights = call.shape_of_rank(1, call.rank(0));
  const Index groups = call.int_attribute("group", 1);
  const Index offset_groups = call.int_attribute("offset_group", 1);
  for (const Index count : {groups, offset_groups})
    require(count > 0 && count <= shape[1] && shape[1] % count == 0, "the groups must divide the channels");
  require(weights[0] % groups == 0 && weights[1] == shape[1] / groups, "the weights do not suit the groups");
  const Window window = window_over(call, part_of(shape, 2), part_of(weights, 2));
  const Index fields = offset_groups * element_count(window.kernel);
  const Index stops = element_count(window.stops);
  const Index rank = call.rank(0) - 2;
  const Reals x = call.reals(0);
  const Reals offsets = call.reals(2, followed_by({shape[0], fields * rank}, window.stops));
  const Reals mask = call.has(4) ? call.reals(4, followed_by({shape[0], fields}, window.stops)) : Reals::zeros({0});
  Reals y = Reals::uninitialized(followed_by({shape[0], weights[0]}, window.stops));
  const Index filters = weights[0] / groups;
  const Index depth = count_of(weights, 1);
  for (Index n = 0; n < shape[0] && filters > 0; ++n) {
    const Reals patches = deformed_patches(window, x.row(n, count_of(shape, 1)), offsets.row(n, fields * rank * stops),
                                           mask.row(n, mask.size() / shape[0]), shape[1], offset_groups, call.sums());
    for (Index group = 0; group < groups; ++group) {
      multiply({call.float_input(1).tensor, group * filters * depth, filters, depth},
               {patches.tensor(), group * depth * stops, depth, stops}, &y[(n * groups + group) * filters * stops],
               stops, call.sums());
    }
  }
  add_bias(y, call.reals_or_zeros(3, {weights[0]}));
  return y.as(call.type(0));
}

void with_sampling_mode(const Node& node, Description& description) {
  if (node.get<std::string>("mode", "") == "nearest") description.properties |= kSteps;
}

constexpr Operator kGridOperators[] = {
    {"AffineGrid", affine_grid, {Kind::generator, kAbsoluteError}, 2, "align_corners:flag"},
    {"DeformConv",
     deform_conv,
     {.kind = Kind::product, .factors = {0, 1}, .terms = terms::filter, .channels = terms::channels_first},
     5,
     "dilations group kernel_shape offset_group pads strides"},
    {"GridSample",
     grid_sample,
     {.kind = Kind::interpolation,
      .properties = kRoundsCoordinates,
      .terms = terms::input_coordinates,
      .amend = with_sampling_mode},
     2,
     "mode:nearest|linear|cubic|bilinear|bicubic padding_mode:zeros|border|reflection align_corners:flag"},
};

}  // namespace

Family grid_operators() { return kGridOperators; }

}  // namespace whydiff::exact
