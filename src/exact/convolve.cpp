// Convolutions as matrix products: the patches that the kernel sees are laid out as columns, a tile at a time.

#include "exact/convolve.h"

#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/tiles.h"
#include "exact/window.h"

namespace whydiff::exact {
namespace {

/// Enough columns to pay for widening the weights, and few enough to stay in the cache.
constexpr Index kStopsPerTile = kMostTileColumns;

Index group_count(const Call& call, const Shape& x, const Shape& weights) {
  if (x.size() < 3 || weights.size() != x.size())
    throw Error("weights of {} do not suit an input of {}", shape_text(weights), shape_text(x));
  const Index groups = call.int_attribute("group", 1);
  if (groups < 1 || x[1] % groups != 0 || weights[0] % groups != 0 || groups > std::max(x[1], weights[0])) {
    throw Error("the channels cannot make {} groups", groups);
  }
  return groups;
}

/// The window of the convolution that this one transposes: it slides over the output, and stops at each input.
Window transposed_window(const Call& call, const Shape& input, const Shape& kernel) {
  const std::size_t rank = input.size();
  Window window = window_attributes(call, kernel, rank);
  window.stops = input;
  const Shape extra = spatial_attribute(call, "output_padding", rank, 0);
  const std::string_view auto_pad = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const bool sized = call.has_attribute("output_shape");
  const Shape sizes = spatial_attribute(call, "output_shape", rank, 0);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Index full = window.strides[axis] * (input[axis] - 1) + extra[axis] + window.span(axis);
    Index& before = window.pads_before[axis];
    Index& after = window.pads_after[axis];
    if (sized || auto_pad.starts_with("SAME")) {
      const Index padding = full - (sized ? sizes[axis] : input[axis] * window.strides[axis]);
      // The standard's own case grows by one at the end, and nothing says where further growth goes.
      if (padding < (sized && auto_pad == "NOTSET" ? -1 : 0))
        throw Unsupported("ConvTranspose with negative padding is undefined");
      // Before opset 11, the specification's text and its formula put it at opposite ends.
      const bool is_swapped =
          call.opset() < 11 && padding % 2 == 1 &&
          open_answer(call, {"where ConvTranspose puts odd padding", {"as from opset 11", "at the other end"}}) == 1;
      before = padding < 0 || (auto_pad == "SAME_UPPER") != is_swapped ? padding / 2 : padding - padding / 2;
      after = padding - before;
    }
    require(full - before - after > 0, "the padding leaves no output");
    window.image.push_back(full - before - after);
  }
  return window;
}

/// Places in a row of patches whose values lie evenly spaced in the image, or are all padding.
struct Run {
  Index source;
  Index spacing;
  Index length;
};

std::vector<Run> runs_in(const Integers& sources) {
  std::vector<Run> runs;
  for (Index i = 0; i < sources.size(); ++i) {
    const bool is_padding = sources[i] < 0;
    if (i == 0 || is_padding != (runs.back().source < 0) ||
        (!is_padding && runs.back().length > 1 && sources[i] - sources[i - 1] != runs.back().spacing)) {
      runs.push_back({sources[i], 1, 1});
      continue;
    }
    runs.back().spacing = sources[i] - sources[i - 1];
    ++runs.back().length;
  }
  return runs;
}

double* copy_runs(const double* image, const std::vector<Run>& runs, double* patch) {
  for (const auto& [source, spacing, length] : runs) {
    if (source < 0) {
      for (Index i = 0; i < length; ++i) patch[i] = 0;
    } else if (spacing == 1) {
      std::copy_n(image + source, length, patch);
    } else {
      for (Index i = 0; i < length; ++i) patch[i] = image[source + i * spacing];
    }
    patch += length;
  }
  return patch;
}

/// Whether each patch is one pixel, so that the image is the matrix of patches already.
bool is_pointwise(const Window& window) {
  return element_count(window.kernel) == 1 && element_count(window.strides) == 1 && window.stops == window.image;
}

}  // namespace

void add_bias(Reals& images, const Reals& bias) {
  const Index plane = count_of(images.shape(), 2);
  in_ranges(images.size() / std::max<Index>(plane, 1), plane, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const double offset = bias[i % bias.size()];
      for (double& element : images.row(i, plane)) element += offset;
    }
  });
}

Reals convolved(const Call& call, const Tensor& x, const Tensor& weights, const Multiplier& weights_by_patches) {
  const Index groups = group_count(call, x.shape(), weights.shape());
  const Index channels = x.shape()[1] / groups;
  const Index filters = weights.shape()[0] / groups;
  if (weights.shape()[1] != channels)
    throw Error("weights of {} do not suit an input of {}", shape_text(weights.shape()), shape_text(x.shape()));
  const Window window = window_over(call, part_of(x.shape(), 2), part_of(weights.shape(), 2));
  Reals y = Reals::uninitialized(followed_by({x.shape()[0], weights.shape()[0]}, window.stops));
  if (y.size() == 0) return y;

  const Index plane = element_count(window.image);
  const Index stops = element_count(window.stops);
  const Index depth = count_of(weights.shape(), 1);
  const auto filters_of = [&](Index group) { return Matrix(weights, group * filters * depth, filters, depth); };
  if (is_pointwise(window)) {
    in_ranges(x.shape()[0] * groups, filters * stops, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i)
        weights_by_patches(filters_of(i % groups), {x, i * depth * stops, depth, stops}, &y[i * filters * stops],
                           stops);
    });
    return y;
  }
  const Reals images(x);
  const Index width = ceil_div(piece_length(stops, kStopsPerTile), kColumnMultiple) * kColumnMultiple;
  const Index tiles = ceil_div(stops, width);
  in_ranges(x.shape()[0] * tiles, width * weights.size(), [&](Index first_task, Index last_task) {
    for (Index task = first_task; task < last_task; ++task) {
      const Index first = task % tiles * width;
      const Index count = std::min(width, stops - first);
      const std::vector<Run> runs = runs_in(window.sources(first, count));
      Reals patches = Reals::uninitialized({depth, count});
      for (Index group = 0; group < groups; ++group) {
        const Index image_group = task / tiles * groups + group;
        double* patch = patches.begin();
        for (Index channel = 0; channel < channels; ++channel)
          patch = copy_runs(images.row(image_group * channels + channel, plane).data(), runs, patch);
        weights_by_patches(filters_of(group), {patches.tensor(), 0, depth, count},
                           &y[image_group * filters * stops + first], stops);
      }
    }
  });
  return y;
}

Reals convolved_backwards(const Call& call, const Tensor& x, const Tensor& weights) {
  const Index groups = group_count(call, x.shape(), weights.shape());
  const Index channels = x.shape()[1] / groups;
  const Index filters = weights.shape()[1];
  if (weights.shape()[0] != x.shape()[1])
    throw Error("weights of {} do not suit an input of {}", shape_text(weights.shape()), shape_text(x.shape()));
  const Window window = transposed_window(call, part_of(x.shape(), 2), part_of(weights.shape(), 2));
  Reals y = Reals::zeros(followed_by({x.shape()[0], filters * groups}, window.image));
  if (y.size() == 0) return y;

  const Index plane = element_count(window.image);
  const Index stops = element_count(window.stops);
  const Index depth = count_of(weights.shape(), 1);
  RunningSums images(call.sums(), y.row(0, y.size()));
  for (Index first = 0; first < stops; first += kStopsPerTile) {
    const Index count = std::min(kStopsPerTile, stops - first);
    const Integers targets = window.sources(first, count);
    Reals patches = Reals::uninitialized({depth, count});
    for (Index image_group = 0; image_group < x.shape()[0] * groups; ++image_group) {
      const Matrix kernels(weights, image_group % groups * channels * depth, channels, depth);
      const Matrix inputs(x, image_group * channels * stops, channels, stops);
      multiply(kernels.transposed(), inputs.column_range(first, count), patches.begin(), count, call.sums());
      for (Index filter = 0; filter < filters; ++filter) {
        add_patches(patches.row(filter, targets.size()), targets, images, (image_group * filters + filter) * plane);
      }
    }
  }
  images.finish();
  return y;
}

void add_patches(std::span<const double> patches, const Integers& targets, RunningSums& images, Index first) {
  for (Index i = 0; i < targets.size(); ++i) {
    if (targets[i] >= 0) images.add_at(first + targets[i], patches[i]);
  }
}

}  // namespace whydiff::exact
