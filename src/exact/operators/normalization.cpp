#include <algorithm>
#include <cmath>

#include "core/cancel.h"
#include "exact/elementwise.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Rows of a tensor brought to mean 0 and variance 1, with what that took.
struct Standardized {
  Reals values;
  Reals mean;
  Reals variance;
};

/// Two passes, since E[x²] - E[x]² cancels where the mean dwarfs the spread.
std::pair<double, double> mean_and_variance(std::span<const double> row, const Sums& sums) {
  const auto count = static_cast<double>(row.size());
  const double mean = sum_of(row, sums) / count;
  return {mean, sum_of(row, sums, [=](double x) { return (x - mean) * (x - mean); }) / count};
}

double epsilon_of(const Call& call) { return call.float_attribute("epsilon", 1e-5F); }

/// Each element of `statistics_shape` stands for one row.
Standardized standardized(const Call& call, const Tensor& x, const Shape& statistics_shape) {
  const double epsilon = epsilon_of(call);
  Standardized result{Reals::copy_of(x), Reals::uninitialized(statistics_shape),
                      Reals::uninitialized(statistics_shape)};
  const Index length = x.size() / std::max<Index>(result.mean.size(), 1);
  in_ranges(result.mean.size(), length, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const auto row = result.values.row(i, length);
      const auto [mean, variance] = mean_and_variance(row, call.sums());
      const double deviation = std::sqrt(variance + epsilon);
      for (double& element : row) element = (element - mean) / deviation;
      result.mean[i] = mean;
      result.variance[i] = variance;
    }
  });
  return result;
}

/// Applies inputs 1 and 2, a scale and a bias for each of `count` equal parts of every image.
Value scaled_by_channel(const Call& call, Reals y, Index count) {
  const Reals scale = call.reals(1, {count});
  const Reals bias = call.reals(2, {count});
  const Index length = count_of(y.shape(), 1) / std::max<Index>(count, 1);
  for (Index i = 0; i * length < y.size(); ++i) {
    const double gain = scale[i % count];
    const double offset = bias[i % count];
    for (double& element : y.row(i, length)) element = element * gain + offset;
  }
  return y.as(call.type(0));
}

Outputs batch_normalization(const Call& call) {
  call.supported_from(7);
  if (!call.flag("spatial", true)) throw Unsupported("BatchNormalization with spatial=0 is not implemented");
  const Shape& shape = call.shape_of_rank_at_least(0, 1);
  const Index channels = shape.size() > 1 ? shape[1] : 1;
  const Index plane = count_of(shape, 2);
  const Reals mean = call.reals(3, {channels});
  const Reals variance = call.reals(4, {channels});
  const Tensor x = call.float_input(0).tensor;
  if (!call.flag("training_mode")) {
    Reals y = Reals::copy_of(x);
    const double epsilon = epsilon_of(call);
    for (Index i = 0; i * plane < y.size(); ++i) {
      const double deviation = std::sqrt(variance[i % channels] + epsilon);
      const double centre = mean[i % channels];
      for (double& element : y.row(i, plane)) element = (element - centre) / deviation;
    }
    return scaled_by_channel(call, y, channels);
  }
  const Standardized batch =
      standardized(call, permuted(x.reshaped({shape[0], channels, plane}), {1, 0, 2}), {channels});
  const auto blend = [momentum = call.float_attribute("momentum", 0.9F)](double running, double current) {
    return running * momentum + current * (1 - momentum);
  };
  return {scaled_by_channel(call, Reals(permuted(batch.values.tensor(), {1, 0, 2}).reshaped(shape)), channels),
          combined<double>(mean.tensor(), batch.mean.tensor(), blend).as(call.type(3)),
          combined<double>(variance.tensor(), batch.variance.tensor(), blend).as(call.type(4))};
}

Outputs instance_normalization(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  return scaled_by_channel(call, standardized(call, call.float_input(0).tensor, part_of(shape, 0, 2)).values, shape[1]);
}

Outputs group_normalization(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index groups = call.int_attribute("num_groups");
  require(groups > 0 && groups <= shape[1] && shape[1] % groups == 0, "num_groups must divide the channels");
  const Reals y = standardized(call, call.float_input(0).tensor, {shape[0], groups}).values;
  // Opset 21 went from a scale for each group to one for each channel.
  return scaled_by_channel(call, y, call.opset() < 21 ? groups : shape[1]);
}

Value broadcastable_input(const Call& call, Index position) {
  require_broadcast(call.shape(position), call.shape(0));
  return call.float_input(position);
}

Outputs layer_normalization(const Call& call) {
  const Index axis = call.axis(-1);
  const Shape statistics_shape = followed_by(part_of(call.shape(0), 0, axis), Shape(call.rank(0) - axis, 1));
  const double epsilon = epsilon_of(call);
  const Standardized rows = standardized(call, call.float_input(0).tensor, statistics_shape);
  Value y = product_of(rows.values.as(call.type(0)), broadcastable_input(call, 1));
  if (call.has(2)) y = sum_of(y, broadcastable_input(call, 2));
  const DType stash_type = call.type_attribute("stash_type", DType::f32);
  require(is_float(stash_type), "stash_type must be a float type");
  const Reals inverse_deviation =
      mapped(rows.variance, [=](double variance) { return 1 / std::sqrt(variance + epsilon); });
  return {y, rows.mean.as(stash_type), inverse_deviation.as(stash_type)};
}

Outputs rms_normalization(const Call& call) {
  const Index length = count_of(call.shape(0), call.axis(-1));
  const double epsilon = epsilon_of(call);
  Reals y = Reals::copy_of(call.float_input(0).tensor);
  for (Index i = 0; i * length < y.size(); ++i) {
    const double size =
        std::sqrt(sum_of_squares(y.row(i, length), call.sums()) / static_cast<double>(length) + epsilon);
    for (double& element : y.row(i, length)) element /= size;
  }
  return product_of(y.as(call.type(1)), broadcastable_input(call, 1));
}

Outputs mean_variance_normalization(const Call& call) {
  constexpr double kEpsilon = 1e-9F;
  Shape axes = checked_axes(call.ints_attribute("axes", {0, 2, 3}), call.rank(0));
  if (axes.empty()) axes = first_numbers(call.rank(0));
  Shape order = first_numbers(call.rank(0));
  std::erase_if(order, [&](Index axis) { return std::count(axes.begin(), axes.end(), axis) > 0; });
  order = followed_by(order, axes);
  Reals y = Reals::copy_of(permuted(call.float_input(0).tensor, order));
  const Index length = count_of(y.shape(), call.rank(0) - std::ssize(axes));
  for (Index i = 0; i * length < y.size(); ++i) {
    const auto [mean, variance] = mean_and_variance(y.row(i, length), call.sums());
    for (double& element : y.row(i, length)) element = (element - mean) / (std::sqrt(variance) + kEpsilon);
  }
  Shape inverse(order.size());
  for (Index axis = 0; axis < call.rank(0); ++axis) inverse[order[axis]] = axis;
  return Value(permuted(y.tensor(), inverse), call.type(0));
}

Outputs lp_normalization(const Call& call) {
  const Index p = call.int_attribute("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2");
  const Index axis = call.axis(-1);
  const Index length = call.shape(0)[axis];
  Reals y = Reals::copy_of(with_axis_moved(call.float_input(0).tensor, axis, call.rank(0) - 1));
  for (Index i = 0; i * length < y.size(); ++i) {
    const double sum = sum_of(y.row(i, length), call.sums(), [=](double x) { return p == 1 ? std::abs(x) : x * x; });
    const double norm = p == 1 ? sum : std::sqrt(sum);
    for (double& element : y.row(i, length)) element = norm == 0 ? 0 : element / norm;
  }
  return Value(with_axis_moved(y.tensor(), call.rank(0) - 1, axis), call.type(0));
}

Outputs local_response_normalization(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index size = call.int_attribute("size");
  require(size > 0, "size must be positive");
  const double factor = call.float_attribute("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = call.float_attribute("beta", 0.75F);
  const double bias = call.float_attribute("bias", 1);
  const Index plane = count_of(shape, 2);
  const Reals x = call.reals(0);
  Reals y = Reals::uninitialized(shape);
  for (Index i = 0; i < y.size(); ++i) {
    if (i % plane == 0) stop_if_cancelled();
    const Index channel = i / plane % shape[1];
    RunningSum squares(call.sums());
    for (Index offset = -std::min((size - 1) / 2, channel); offset <= std::min(size / 2, shape[1] - 1 - channel);
         ++offset) {
      squares.add(x[i + offset * plane] * x[i + offset * plane]);
    }
    y[i] = x[i] / std::pow(bias + factor * squares.total(), beta);
  }
  return y.as(call.type(0));
}

/// Before opset 14, asking for the statistics means training mode.
void with_training_mode(const Node& node, Description& description) {
  if (node.get<Index>("training_mode", 0) != 0 || node.outputs.size() > 1)
    description = {.kind = Kind::normalization, .properties = kCancels, .terms = terms::batch_channel};
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization",
     batch_normalization,
     {.kind = Kind::arithmetic, .properties = kScalesChannels, .amend = with_training_mode},
     5,
     "epsilon:real momentum spatial training_mode"},
    {"GroupNormalization",
     group_normalization,
     {.kind = Kind::normalization, .properties = kCancels, .terms = terms::sample_group},
     3,
     "epsilon:real num_groups stash_type"},
    {"InstanceNormalization",
     instance_normalization,
     {.kind = Kind::normalization, .properties = kCancels, .terms = terms::sample_channel},
     3,
     "epsilon:real"},
    {"LRN",
     local_response_normalization,
     {.kind = Kind::reduction, .properties = kApproximated, .terms = terms::nearby_channels},
     1,
     "alpha:real beta:real bias:real size"},
    {"LayerNormalization",
     layer_normalization,
     {.kind = Kind::normalization, .properties = kCancels, .terms = terms::from_axis},
     3,
     "epsilon:real axis:axis stash_type"},
    {"LpNormalization", lp_normalization, {.kind = Kind::normalization, .terms = terms::along_axis}, 1, "axis:axis p"},
    {"MeanVarianceNormalization",
     mean_variance_normalization,
     {.kind = Kind::normalization, .properties = kCancels, .terms = terms::listed_axes},
     1,
     "axes"},
    {"RMSNormalization",
     rms_normalization,
     {.kind = Kind::normalization, .terms = terms::from_axis},
     2,
     "epsilon:real axis:axis stash_type"},
};

}  // namespace

Family normalization_operators() { return kNormalizationOperators; }

}  // namespace whydiff::exact
