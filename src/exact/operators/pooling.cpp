#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/cancel.h"
#include "exact/layout.h"
#include "exact/open.h"
#include "exact/open_numbers.h"
#include "exact/registry.h"
#include "exact/scalar.h"
#include "exact/window.h"

namespace whydiff::exact {
namespace {

constexpr Index kPooledStopsPerTile = 256;

/// What the kernel sees of one channel at one stop.
struct Patch {
  /// The position of the result in the output.
  Index output;
  /// The position of the channel's first element in the input.
  Index first;
  /// The positions within the channel that it covers, and their values.
  std::span<const Index> sources;
  std::span<const double> values;
  /// How many places it covers if padding counts.
  Index padded_count;
};

Window pool_window(const Call& call) {
  return window_over(call, part_of(call.shape_of_rank_at_least(0, 3), 2), call.ints_attribute("kernel_shape"));
}

Shape pooled_shape(const Call& call, const Window& window) {
  return followed_by(part_of(call.shape(0), 0, 2), window.stops);
}

Reals pooled(const Call& call, const Window& window, const std::function<double(const Patch&)>& pool) {
  const Reals x(call.tensor(0));
  Reals y = Reals::uninitialized(pooled_shape(call, window));
  if (y.size() == 0) return y;
  Integers is_empty = Integers::uninitialized(y.shape());
  const Index planes = count_of(x.shape(), 0, 2);
  const Index plane = element_count(window.image);
  const Index stops = element_count(window.stops);
  in_ranges(ceil_div(stops, kPooledStopsPerTile), kPooledStopsPerTile * planes, [&](Index first_tile, Index last_tile) {
    for (Index tile = first_tile; tile < last_tile; ++tile) {
      const Index first = tile * kPooledStopsPerTile;
      const Index count = std::min(kPooledStopsPerTile, stops - first);
      const Integers table = window.sources(first, count);
      std::vector<Shape> sources(count);
      Shape padded_counts(count);
      for (Index i = 0; i < table.size(); ++i) {
        if (table[i] >= 0) sources[i % count].push_back(table[i]);
        if (table[i] != kOverhang) ++padded_counts[i % count];
      }
      std::vector<double> values;
      for (Index channel = 0; channel < planes; ++channel) {
        stop_if_cancelled();
        for (Index stop = 0; stop < count; ++stop) {
          values.clear();
          for (const Index source : sources[stop]) values.push_back(x[channel * plane + source]);
          const Index output = channel * stops + first + stop;
          is_empty[output] = values.empty() ? 1 : 0;
          y[output] = values.empty() ? 0 : pool({output, channel * plane, sources[stop], values, padded_counts[stop]});
        }
      }
    }
  });
  for (const Index output : {0, 1})
    report_undefined(call, output, is_empty.tensor(), "pooling a window that holds only padding is undefined");
  return y;
}

Index column_major_position(Index position, const Shape& shape) {
  const Shape at = coordinates_of(position, shape);
  Index result = 0;
  for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) result = result * shape[axis] + at[axis];
  return result;
}

Outputs max_pool(const Call& call) {
  if (!is_float(call.type(0)) && size_of(call.type(0)) > 4)
    throw Unsupported("MaxPool of 64-bit integers is not implemented");
  const Window window = pool_window(call);
  if (!call.wants(1))
    return extremes(call, pooled(call, window, [](const Patch& patch) { return maximum_of(patch.values); }));

  const bool column_major = call.flag("storage_order");
  Integers indices = Integers::zeros(pooled_shape(call, window));
  const Reals y = pooled(call, window, [&](const Patch& patch) {
    const double maximum = maximum_of(patch.values);
    if (std::isnan(maximum)) return maximum;
    const Index source =
        patch.sources[std::find(patch.values.begin(), patch.values.end(), maximum) - patch.values.begin()];
    indices[patch.output] = patch.first + (column_major ? column_major_position(source, window.image) : source);
    return maximum;
  });
  report_undefined(call, 1, mapped(y, [](double value) { return std::isnan(value); }).tensor(),
                   "the specification does not say where NaN sorts");
  return {extremes(call, y), indices.as(DType::i64)};
}

Outputs average_pool(const Call& call) {
  const DType type = call.float_input(0).type;
  const bool padding_counts = call.flag("count_include_pad");
  const auto average = [&](const Patch& patch) {
    return sum_of(patch.values, call.sums()) /
           static_cast<double>(padding_counts ? patch.padded_count : std::ssize(patch.values));
  };
  return pooled(call, pool_window(call), average).as(type);
}

double norm_order(const Call& call) {
  const Index p = call.int_attribute("p", 2);
  require(p > 0, "p must be positive");
  return static_cast<double>(p);
}

double norm_of(std::span<const double> values, double p, const Sums& sums) {
  return std::pow(sum_of(values, sums, [=](double x) { return std::pow(std::abs(x), p); }), 1 / p);
}

Outputs lp_pool(const Call& call) {
  const DType type = call.float_input(0).type;
  return pooled(call, pool_window(call),
                [&, p = norm_order(call)](const Patch& patch) { return norm_of(patch.values, p, call.sums()); })
      .as(type);
}

Value pooled_globally(const Call& call, const std::function<double(std::span<const double>)>& pool) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index plane = count_of(shape, 2);
  if (plane == 0) throw Unsupported("pooling an empty image is undefined");
  const Reals x = call.reals(0);
  Reals y = Reals::uninitialized(followed_by(part_of(shape, 0, 2), Shape(shape.size() - 2, 1)));
  for (Index i = 0; i < y.size(); ++i) y[i] = pool(x.row(i, plane));
  return y.as(call.type(0));
}

Outputs global_max_pool(const Call& call) { return extremes(call, Reals(pooled_globally(call, maximum_of).tensor)); }

Outputs global_average_pool(const Call& call) {
  return pooled_globally(call, [&](std::span<const double> values) {
    return sum_of(values, call.sums()) / static_cast<double>(values.size());
  });
}

Outputs global_lp_pool(const Call& call) {
  return pooled_globally(
      call, [&, p = norm_order(call)](std::span<const double> values) { return norm_of(values, p, call.sums()); });
}

Outputs max_unpool(const Call& call) {
  const Shape& pooled_size = call.shape_of_rank_at_least(0, 3);
  call.require_shape(1, pooled_size);
  const Window window = window_attributes(call, call.ints_attribute("kernel_shape"), pooled_size.size() - 2);
  Shape natural = part_of(pooled_size, 0, 2);
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const Index padding = call.has(2) ? 0 : window.pads_before[axis] + window.pads_after[axis];
    natural.push_back((pooled_size[axis + 2] - 1) * window.strides[axis] + window.kernel[axis] - padding);
  }
  const Shape shape = call.has(2) ? call.list(2) : natural;
  require(shape.size() == natural.size(), "output_shape must have an entry for each axis");
  const Reals x = call.reals(0);
  const Integers indices = call.integers(1);
  // The text has the indices count through the output. The standard's case has them count through the natural shape.
  const bool by_natural_shape =
      shape != natural && std::ranges::equal(natural, shape, std::less_equal()) &&
      open_answer(call, {"what MaxUnpool's indices count through", {"output_shape", "the unpadded shape"}}) == 1;
  const Index count = element_count(by_natural_shape ? natural : shape);
  const Shape strides = strides_of(shape);
  Reals y = Reals::zeros(shape);
  Integers collides = Integers::zeros(shape);
  for (Index i = 0; i < x.size(); ++i) {
    Index place = indices[i];
    if (place < 0 || place >= count) throw Error("index {} is outside the output", place);
    if (by_natural_shape) {
      const Shape at = coordinates_of(place, natural);
      place = std::inner_product(at.begin(), at.end(), strides.begin(), Index{0});
    }
    if (y[place] != 0 && y[place] != x[i]) collides[place] = 1;
    y[place] = x[i];
  }
  report_undefined(call, 0, collides.tensor(), "unpooling two values to one place is undefined");
  return y.as(call.type(0));
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool",
     average_pool,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::pooling_window},
     1,
     "count_include_pad:flag ceil_mode:flag auto_pad:SAME_UPPER|SAME_LOWER|VALID dilations kernel_shape pads strides"},
    {"GlobalAveragePool",
     global_average_pool,
     {.kind = Kind::reduction, .properties = kCancels, .terms = terms::per_result}},
    {"GlobalLpPool", global_lp_pool, {.kind = Kind::reduction, .terms = terms::per_result}, 1, "p"},
    {"GlobalMaxPool", global_max_pool, {Kind::selection}},
    {"LpPool",
     lp_pool,
     {.kind = Kind::reduction, .properties = kApproximated, .terms = terms::pooling_window},
     1,
     "ceil_mode:flag auto_pad dilations kernel_shape p pads strides"},
    {"MaxPool",
     max_pool,
     {Kind::selection},
     1,
     "ceil_mode:flag auto_pad:SAME_UPPER|SAME_LOWER|VALID dilations kernel_shape pads storage_order strides"},
    {"MaxUnpool", max_unpool, {Kind::selection}, 3, "kernel_shape pads strides"},
};

}  // namespace

Family pooling_operators() { return kPoolingOperators; }

}  // namespace whydiff::exact
