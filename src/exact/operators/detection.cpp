#include <algorithm>
#include <array>
#include <cmath>

#include "core/cancel.h"
#include "exact/layout.h"
#include "exact/open.h"
#include "exact/open_numbers.h"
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
  /// Where each sample lies in the image. NaN for one that counts as zero.
  std::vector<double> samples;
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
      const double inside = bin.samples.emplace_back(at < -1 || at > last + 1 ? NAN : clamped(at, 0, last));
      if (std::isnan(inside)) continue;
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

/// The largest of a bin's samples, or of the weighted corners that they are the sums of.
double maximum_in(std::span<const double> image, Index width, const Bin& rows, const Bin& columns, bool of_corners) {
  double maximum = rows.samples.empty() || columns.samples.empty() ? 0 : -kInf;
  for (const double y : rows.samples) {
    for (const double x : columns.samples) {
      std::array<double, 4> corners{};
      for (Index i = 0; i < 4 && !std::isnan(x + y); ++i) {
        const double row = std::floor(y) + (i < 2 ? 0 : 1);
        const double column = std::floor(x) + static_cast<double>(i % 2);
        const double weight = (1 - std::abs(row - y)) * (1 - std::abs(column - x));
        if (weight > 0) corners[i] = weight * image[static_cast<Index>(row) * width + static_cast<Index>(column)];
      }
      maximum = larger(maximum, of_corners ? maximum_of(corners) : sum_of(corners, {}));
    }
  }
  return maximum;
}

Outputs roi_align(const Call& call) {
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  // The standard's case has the first reading, and its text the second.
  const bool of_corners = !averages && open_answer(call, {"RoiAlign's maximum",
                                                          {"the largest weighted corner", "the largest sample"}}) == 0;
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
        for (const Bin& columns : column_bins) {
          *output++ = averages ? mean_in(image, shape[3], rows, columns, call.sums())
                               : maximum_in(image, shape[3], rows, columns, of_corners);
        }
      }
    }
  }
  return y.as(call.type(0));
}

/// The pixels of one of `count` bins, as in Fast R-CNN: the region's ends are rounded, and each bin is widened to whole
/// pixels. A bin's size may be rounded to f32 first.
std::pair<Index, Index> pixels_of_bin(const Call& call, double from, double to, Index bin, Index count, Index extent) {
  const auto f32 = [](double value) { return round_to(DType::f32, value); };
  const double scale = call.float_attribute("spatial_scale", 1);
  const double start = std::round(f32(f32(from) * scale));
  const double length = larger(std::round(f32(f32(to) * scale)) - start + 1, 1);
  if (!std::isfinite(start + length)) throw Unsupported("MaxRoiPool of this region is undefined");
  const auto pixels = [&](bool in_f32) {
    const auto edge = [&](Index number) {
      return in_f32 ? f32(static_cast<double>(number) * f32(length / static_cast<double>(count)))
                    : static_cast<double>(number) * length / static_cast<double>(count);
    };
    const auto inside = [&](double at) {
      return static_cast<Index>(clamped(start + at, 0, static_cast<double>(extent)));
    };
    return std::pair(inside(std::floor(edge(bin))), inside(std::ceil(edge(bin + 1))));
  };
  return pixels(pixels(true) == pixels(false) ||
                open_answer(call, {"a bin that ends right between two pixels", {"as f32 rounds it", "exact"}}) == 0);
}

Outputs max_roi_pool(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 4);
  const Index count = call.shape_of_rank(1, 2)[0];
  const Reals regions = call.reals(1, {count, 5});
  const Shape& bins = call.ints_attribute("pooled_shape");
  require(bins.size() == 2 && bins[0] > 0 && bins[1] > 0, "pooled_shape must hold a height and a width");
  const Reals x = call.reals(0);
  Reals y = Reals::uninitialized({count, shape[1], bins[0], bins[1]});
  const Index plane = count_of(y.shape(), 2);
  for (Index i = 0; i < count * plane && y.size() > 0; ++i) {
    stop_if_cancelled();
    const auto region = regions.row(i / plane, 5);
    require(region[0] >= 0 && region[0] < static_cast<double>(shape[0]), "a batch index is out of range");
    const auto [top, bottom] = pixels_of_bin(call, region[2], region[4], i % plane / bins[1], bins[0], shape[2]);
    const auto [left, right] = pixels_of_bin(call, region[1], region[3], i % bins[1], bins[1], shape[3]);
    for (Index channel = 0; channel < shape[1]; ++channel) {
      const Index first_row = (static_cast<Index>(region[0]) * shape[1] + channel) * shape[2];
      double maximum = top < bottom && left < right ? -kInf : 0;
      for (Index row = top; row < bottom && left < right; ++row)
        maximum = larger(maximum, maximum_of(x.row(first_row + row, shape[3]).subspan(left, right - left)));
      y[(i / plane * shape[1] + channel) * plane + i % plane] = maximum;
    }
  }
  return extremes(call, y);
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
    if (std::isnan(scores[box])) throw Unsupported("the specification does not say where NaN sorts");
    if (call.has(4) && scores[box] == threshold &&
        open_answer(call, {"a box whose score equals the threshold", {"dropped", "kept"}}) == 0) {
      continue;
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
        if (std::isnan(excess)) throw Unsupported("the overlap of boxes that are not finite is undefined");
        if (excess == 0 || std::abs(excess) > kOverlapNoise * threshold) return excess > 0;
        const std::size_t answer = open_answer(
            call, {"a box whose overlap is within rounding of the threshold", {"exact", "suppressed", "kept"}});
        return answer == 0 ? excess > 0 : answer == 1;
      };
      if (std::any_of(kept.begin(), kept.end(), suppresses)) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {image, list % shape[1], box});
    }
  }
  return Value(Tensor::from_integers(DType::i64, {std::ssize(selected) / 3, 3}, selected));
}

constexpr Operator kDetectionOperators[] = {
    {"MaxRoiPool",
     max_roi_pool,
     {.kind = Kind::selection, .properties = kSteps, .settings = {1}},
     2,
     "pooled_shape spatial_scale"},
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

Family detection_operators() { return kDetectionOperators; }

}  // namespace whydiff::exact
