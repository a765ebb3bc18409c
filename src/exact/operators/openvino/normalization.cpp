#include <algorithm>
#include <cmath>

#include "exact/elementwise.h"
#include "exact/operators/openvino/layers.h"
#include "exact/scalar.h"

namespace whydiff::exact::openvino {
namespace {

/// The second input lists them. Before version 6, MVN has attributes for that.
Shape listed_axes(const Node& node, const Tensor* list, Index rank) {
  if (list != nullptr) {
    const Integers axes(*list);
    return {axes.begin(), axes.end()};
  }
  const Shape axes = node.get<Shape>("reduction_axes", {});
  return axes.empty() ? part_of(first_numbers(rank), std::min(rank, 2 - node.get<Index>("across_channels", 0))) : axes;
}

/// Applies a function to each group of values that differ only along the node's axes.
Value by_group(const Call& call, const std::function<void(std::span<double>)>& normalize) {
  const Index rank = call.rank(0);
  const Shape axes = checked_axes(listed_axes(call.node(), call.has(1) ? &call.tensor(1) : nullptr, rank), rank);
  if (axes.empty()) throw Unsupported("normalizing over no axes is undefined");
  Shape order = first_numbers(rank);
  std::erase_if(order, [&](Index axis) { return std::ranges::count(axes, axis) > 0; });
  order = followed_by(order, axes);
  Reals y = Reals::copy_of(permuted(call.float_input(0).tensor, order));
  const Index length = count_of(y.shape(), rank - std::ssize(axes));
  in_ranges(y.size() / std::max<Index>(length, 1), length, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) normalize(y.row(i, length));
  });
  Shape inverse(rank);
  for (Index axis = 0; axis < rank; ++axis) inverse[order[axis]] = axis;
  return {permuted(y.tensor(), inverse), call.type(0)};
}

Outputs mean_variance(const Call& call) {
  const double epsilon = call.float_attribute("eps", 0);
  const bool is_inside = call.choice("eps_mode", {"inside_sqrt", "outside_sqrt"}) == "inside_sqrt";
  const bool scales = call.flag("normalize_variance");
  return by_group(call, [&](std::span<double> row) {
    const auto count = static_cast<double>(row.size());
    const double mean = sum_of(row, call.sums()) / count;
    for (double& element : row) element -= mean;
    if (!scales) return;
    const double variance = sum_of_squares(row, call.sums()) / count;
    const double deviation = is_inside ? std::sqrt(variance + epsilon) : std::sqrt(variance) + epsilon;
    for (double& element : row) element /= deviation;
  });
}

Outputs normalize_l2(const Call& call) {
  const double epsilon = call.float_attribute("eps", 0);
  const bool adds = call.choice("eps_mode", {"add", "max"}) == "add";
  require(call.has(1), "it needs axes");
  return by_group(call, [&](std::span<double> row) {
    const double squares = sum_of_squares(row, call.sums());
    const double norm = std::sqrt(adds ? squares + epsilon : larger(squares, epsilon));
    for (double& element : row) element /= norm;
  });
}

double group_size(const terms::Use& use) {
  if (use.inputs.empty()) return 0;
  const Shape& shape = use.inputs[0].shape();
  const Index rank = std::ssize(shape);
  const bool is_listed = use.inputs.size() > 1 && use.inputs[1].data() != nullptr;
  double count = 1;
  for (const Index axis : listed_axes(use.node, is_listed ? &use.inputs[1] : nullptr, rank)) {
    if (axis >= -rank && axis < rank) count *= shape[wrapped(axis, rank)];
  }
  return count;
}

constexpr Operator kNormalizationLayers[] = {
    {"MVN",
     mean_variance,
     {.kind = Kind::normalization, .properties = kCancels, .terms = group_size},
     2,
     "eps:real eps_mode:inside_sqrt|outside_sqrt normalize_variance:flag across_channels reduction_axes"},
    {"NormalizeL2", normalize_l2, {.kind = Kind::normalization, .terms = group_size}, 2, "eps:real eps_mode:add|max"},
};

}  // namespace

Family normalization_layers() { return kNormalizationLayers; }

}  // namespace whydiff::exact::openvino
