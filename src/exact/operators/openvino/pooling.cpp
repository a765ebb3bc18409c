#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/operators/openvino/layers.h"
#include "exact/scalar.h"
#include "exact/window.h"

namespace whydiff::exact::openvino {
namespace {

/// A pool in ONNX's terms, and the padding that would hold its last window.
struct Pool {
  Attributes attributes;
  Shape pads_to_last_window;
  bool overhangs = false;
};

Pool pool_of(const Call& call) {
  Pool pool{attributes_among(call, {"auto_pad", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"})};
  const std::string_view rounding = call.choice("rounding_type", {"floor", "ceil", "ceil_torch"});
  if (rounding == "floor" || call.has_attribute("auto_pad")) return pool;
  const Shape image = part_of(call.shape_of_rank_at_least(0, 3), 2);
  Window window = window_attributes(call, call.ints_attribute("kernel_shape"), image.size());
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const Index stride = window.strides[axis];
    const Index room = image[axis] + window.pads_before[axis] + window.pads_after[axis] - window.span(axis);
    const Index last_start = ceil_div(room, stride) * stride;
    if (last_start < image[axis] + window.pads_before[axis]) {
      pool.overhangs = pool.overhangs || last_start > room;
      window.pads_after[axis] += last_start - room;
    } else if (rounding == "ceil") {
      throw Unsupported("pooling a window that holds only padding is undefined");
    } else {
      window.pads_after[axis] = std::max<Index>(window.pads_after[axis] + last_start - stride - room, 0);
    }
  }
  pool.attributes["ceil_mode"] = Index{1};
  pool.pads_to_last_window = followed_by(window.pads_before, window.pads_after);
  return pool;
}

Outputs max_pool(const Call& call) {
  std::vector<Value> outputs =
      standard_outputs(call, "MaxPool", {call.input(0)}, pool_of(call).attributes, call.wants(1) ? 2 : 1);
  if (!call.wants(1)) return outputs;
  Integers indices = Integers::copy_of(outputs[1].tensor);
  const Index period = count_of(call.shape(0), call.axis(0));
  for (Index& index : indices) index %= period;
  return {outputs[0], as_indices(call, indices.as(DType::i64), "index_element_type")};
}

Outputs average_pool(const Call& call) {
  Pool pool = pool_of(call);
  if (pool.overhangs && call.flag("count_include_pad") &&
      open_answer(call, {"the part of a window that lies past the padding", {"not counted", "counted"}}) == 1) {
    pool.attributes.erase("ceil_mode");
    pool.attributes["pads"] = pool.pads_to_last_window;
  }
  return standard(call, "AveragePool", {call.input(0)}, pool.attributes);
}

/// The positions in a channel that one element of the result covers.
Shape adaptive_window(const Shape& at, const Shape& image, const Shape& result) {
  Shape positions{0};
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    Shape longer;
    for (const Index position : positions) {
      const Index last = ceil_div((at[axis] + 1) * image[axis], result[axis]);
      for (Index i = at[axis] * image[axis] / result[axis]; i < last; ++i) longer.push_back(position * image[axis] + i);
    }
    positions = std::move(longer);
  }
  return positions;
}

Value pooled_adaptively(const Call& call, const std::function<double(std::span<const double>)>& pool) {
  const Shape image = part_of(call.shape_of_rank_at_least(0, 3), 2);
  const Shape result = call.list(1);
  const Index plane = element_count(image);
  require(result.size() == image.size() && plane > 0, "it needs an image, and an extent for each of its axes");
  const Reals x = call.reals(0);
  Reals y = Reals::uninitialized(followed_by(part_of(x.shape(), 0, 2), result));
  const Index stops = y.size() == 0 ? 0 : element_count(result);
  in_ranges(stops, x.size() / std::max<Index>(stops, 1), [&](Index first, Index last) {
    for (Index stop = first; stop < last; ++stop) {
      const Shape positions = adaptive_window(coordinates_of(stop, result), image, result);
      std::vector<double> values(positions.size());
      for (Index channel = 0; channel * plane < x.size(); ++channel) {
        std::ranges::transform(positions, values.begin(), [&](Index at) { return x[channel * plane + at]; });
        y[channel * stops + stop] = pool(values);
      }
    }
  });
  return y.as(call.type(0));
}

Outputs adaptive_average_pool(const Call& call) {
  return pooled_adaptively(call, [&](std::span<const double> values) {
    return sum_of(values, call.sums()) / static_cast<double>(values.size());
  });
}

Outputs adaptive_max_pool(const Call& call) { return pooled_adaptively(call, maximum_of); }

/// Windows overlap where the result does not divide the image.
double adaptive_terms(const terms::Use& use) {
  if (use.inputs.empty() || use.inputs[0].shape().size() != use.output.size()) return 0;
  double count = 1;
  for (std::size_t axis = 2; axis < use.output.size(); ++axis) {
    const Index extent = use.inputs[0].shape()[axis];
    const Index stops = std::max<Index>(use.output[axis], 1);
    count *= ceil_div(extent, stops) + (extent % stops == 0 ? 0 : 1);
  }
  return count;
}

constexpr Operator kPoolingLayers[] = {
    {"AdaptiveAvgPool",
     adaptive_average_pool,
     {.kind = Kind::reduction, .properties = kCancels, .terms = adaptive_terms},
     2},
    {"AdaptiveMaxPool", adaptive_max_pool, {Kind::selection}, 2},
    {"AvgPool",
     average_pool,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::pooling_window},
     1,
     "count_include_pad:flag rounding_type auto_pad dilations kernel_shape pads strides"},
    {"MaxPool",
     max_pool,
     {Kind::selection},
     1,
     "rounding_type auto_pad axis dilations index_element_type kernel_shape pads strides"},
};

}  // namespace

Family pooling_layers() { return kPoolingLayers; }

}  // namespace whydiff::exact::openvino
