#include <algorithm>
#include <array>
#include <cmath>

#include "core/cancel.h"
#include "exact/layout.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// More samples along a bin than this means that the region is nonsense.
constexpr double kMaxSamplesPerBin = 4096;
/// Working out an overlap in f32 moves it by less than this share.
constexpr double kOverlapNoise = 0x1p-21;

/// The weight of each pixel along one axis in the mean of one bin's samples.
struct Bin {
  Index first = 0;
  std::vector<double> weights;
};

std::vector<Bin> bins_along(const Call& call, double from, double to, Index bin_count, Index extent) {
  const bool half_pixel = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                            {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const double scale = call.float_attribute("spatial_scale", 1);
  const double start = from * scale - (half_pixel ? 0.5 : 0);
  const double length =
      (half_pixel ? (to - from) * scale : larger((to - from) * scale, 1)) / static_cast<double>(bin_count);
  const Index ratio = call.int_attribute("sampling_ratio", 0);
  const double samples = ratio > 0 ? static_cast<double>(ratio) : std::ceil(as_declared(length, call.type(1)));
  if (!std::isfinite(start + length) || length < 0 || samples > kMaxSamplesPerBin)
    throw Unsupported("RoiAlign of this region is undefined");

  const auto last = static_cast<double>(extent - 1);
  std::vector<Bin> bins(bin_count);
  for (Index number = 0; number < bin_count; ++number) {
    Bin& bin = bins[number];
    for (Index i = 0; i < static_cast<Index>(samples); ++i) {
      const double at = start + (static_cast<double>(number) + (static_cast<double>(i) + 0.5) / samples) * length;
      // As in Mask R-CNN, a sample more than a pixel outside counts as zero.
      if (at < -1 || at > last + 1) continue;
      const double inside = clamped(at, 0, last);
      const auto below = static_cast<Index>(inside);
      const double fraction = inside - static_cast<double>(below);
      if (bin.weights.empty()) bin.first = below;
      bin.weights.resize(std::max<Index>(std::ssize(bin.weights), below - bin.first + (fraction > 0 ? 2 : 1)));
      bin.weights[below - bin.first] += (1 - fraction) / samples;
      if (fraction > 0) bin.weights[below - bin.first + 1] += fraction / samples;
    }
  }
  return bins;
}

double mean_in(std::span<const double> image, Index width, const Bin& rows, const Bin& columns, const Sums& sums) {
  RunningSum sum(sums);
  for (Index row = 0; row < std::ssize(rows.weights); ++row) {
    for (Index column = 0; column < std::ssize(columns.weights); ++column) {
      sum.add(rows.weights[row] * columns.weights[column] * image[(rows.first + row) * width + columns.first + column]);
    }
  }
  return sum.total();
}

Outputs roi_align(const Call& call) {
  // The text has mode=max take the largest sample, and the standard's case the largest weighted corner.
  call.choice("mode", {"avg"});
  const Shape& shape = call.shape_of_rank(0, 4);
  const Integers images = call.integers(2);
  const Reals regions = call.reals(1, {images.size(), 4});
  const Index height = call.int_attribute("output_height", 1);
  const Index width = call.int_attribute("output_width", 1);
  require(height > 0 && width > 0 && count_of(shape, 1) > 0, "its input and output images cannot be empty");
  const Reals x = call.reals(0);
  Reals y = Reals::uninitialized({images.size(), shape[1], height, width});
  double* output = y.begin();
  for (Index region = 0; region < images.size(); ++region) {
    require(images[region] >= 0 && images[region] < shape[0], "a batch index is out of range");
    const auto corners = regions.row(region, 4);
    const std::vector<Bin> row_bins = bins_along(call, corners[1], corners[3], height, shape[2]);
    const std::vector<Bin> column_bins = bins_along(call, corners[0], corners[2], width, shape[3]);
    for (Index channel = 0; channel < shape[1]; ++channel) {
      stop_if_cancelled();
      const auto image = x.row(images[region] * shape[1] + channel, shape[2] * shape[3]);
      for (const Bin& rows : row_bins) {
        for (const Bin& columns : column_bins) *output++ = mean_in(image, shape[3], rows, columns, call.sums());
      }
    }
  }
  return y.as(call.type(0));
}

double intersection_over_union(std::span<const double> a, std::span<const double> b, bool by_centre) {
  const auto edges = [=](std::span<const double> box, Index axis) {
    const double one = by_centre ? box[axis] - box[axis + 2] / 2 : box[axis];
    const double other = by_centre ? box[axis] + box[axis + 2] / 2 : box[axis + 2];
    return std::array{smaller(one, other), larger(one, other)};
  };
  double area_a = 1;
  double area_b = 1;
  double shared = 1;
  for (const Index axis : {0, 1}) {
    const auto [low_a, high_a] = edges(a, axis);
    const auto [low_b, high_b] = edges(b, axis);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
    shared *= larger(smaller(high_a, high_b) - larger(low_a, low_b), 0);
  }
  return shared == 0 ? 0 : shared / (area_a + area_b - shared);
}

/// Boxes that pass the score threshold, the best first.
Shape candidates_by(const Call& call, std::span<const double> scores) {
  const double threshold = call.has(4) ? call.real(4) : -kInf;
  Shape order;
  for (Index box = 0; box < std::ssize(scores); ++box) {
    if (std::isnan(scores[box]) || (call.has(4) && scores[box] == threshold)) {
      throw Unsupported("runtimes and the specification disagree on a score that is NaN or equals the threshold");
    }
    if (scores[box] >= threshold) order.push_back(box);
  }
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return scores[a] > scores[b]; });
  return order;
}

Outputs non_max_suppression(const Call& call) {
  const Shape& shape = call.shape_of_rank(1, 3);
  const Reals boxes = call.reals(0, {shape[0], shape[2], 4});
  const Reals scores = call.reals(1);
  const Index limit = call.has(2) ? call.integer(2) : 0;
  const double threshold = call.has(3) ? call.real(3) : 0;
  const bool by_centre = call.flag("center_point_box");
  Shape selected;
  for (Index list = 0; list < shape[0] * shape[1]; ++list) {
    const Index image = list / shape[1];
    Shape kept;
    for (const Index box : candidates_by(call, scores.row(list, shape[2]))) {
      if (std::ssize(kept) >= limit) break;
      stop_if_cancelled();
      const auto suppresses = [&](Index other) {
        const double overlap = intersection_over_union(boxes.row(image * shape[2] + box, 4),
                                                       boxes.row(image * shape[2] + other, 4), by_centre);
        const double excess = round_to(DType::f32, overlap) - threshold;
        if (excess != 0 && !(std::abs(excess) > kOverlapNoise * threshold))
          throw Unsupported("whether two boxes overlap too much depends on rounding");
        return excess > 0;
      };
      if (std::any_of(kept.begin(), kept.end(), suppresses)) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {image, list % shape[1], box});
    }
  }
  return Value(Tensor::from_integers(DType::i64, {std::ssize(selected) / 3, 3}, selected));
}

constexpr Operator kOperators[] = {
    {"NonMaxSuppression",
     non_max_suppression,
     {.kind = Kind::comparison, .settings = InputSet::from(2), .f16_since = kNoOpset},
     5,
     "center_point_box"},
    {"RoiAlign",
     roi_align,
     {.kind = Kind::interpolation, .properties = kRoundsCoordinates, .terms = terms::input_coordinates},
     3,
     "coordinate_transformation_mode:half_pixel|output_half_pixel mode:avg|max output_height output_width "
     "sampling_ratio spatial_scale"},
};

}  // namespace

Family detection_operators() { return kOperators; }

}  // namespace whydiff::exact
