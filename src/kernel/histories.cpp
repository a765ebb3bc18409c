#include "kernel/histories.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace whydiff::kernel {
namespace {

/// A start, and enough after it to see how it grows.
constexpr std::int64_t kFewestFrames = 3;

std::int64_t axis_of(const Shape& shape, int time_axis) { return (time_axis + std::ssize(shape)) % std::ssize(shape); }

Tensor by_item(const Tensor& tensor, int time_axis) {
  const std::int64_t axis = axis_of(tensor.shape(), time_axis);
  std::vector<std::int64_t> order(tensor.shape().size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + axis);
  const std::int64_t items = order.empty() ? 1 : tensor.shape()[order[0]];
  order.insert(order.begin() + (order.empty() ? 0 : 1), axis);
  const std::int64_t frames = tensor.shape()[axis];
  return transposed(tensor, order).reshaped({items, frames, tensor.size() / items / frames});
}

/// The type that it was computed in: floats are often saved as doubles.
DType precision_of(const Tensor& tensor) {
  const bool holds_floats =
      tensor.dtype() == DType::f64 && std::ranges::all_of(tensor.values<double>(), [](double value) {
        return distance(value, round_to(DType::f32, value)) == 0;
      });
  return holds_floats ? DType::f32 : tensor.dtype();
}

double largest_finite(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// The largest value, but of an item that overflows, the usual one: its last values dwarf all that came before.
double size_of_item(const Row& values, std::size_t width) {
  if (std::all_of(values.end() - width, values.end(), [](double value) { return std::isfinite(value); })) {
    return largest_finite(values);
  }
  Row sizes;
  for (std::size_t at = 0; at < values.size(); at += width) sizes.push_back(largest_finite({&values[at], width}));
  std::erase(sizes, 0);
  return sizes.empty() ? 0 : median(sizes);
}

}  // namespace

double History::gap(std::size_t first, std::size_t second) const {
  const std::size_t width = values.size() / separation.size();
  double largest = 0;
  for (std::size_t e = 0; e < width; ++e) {
    largest = std::max(largest, distance(values[first * width + e], values[second * width + e]));
  }
  return range > 0 ? largest / range : 0;
}

std::string obstacle_of(Shape reference, Shape target, int time_axis) {
  const auto rank = std::ssize(reference);
  const std::string shapes = fmt::format("the shapes are {} and {}", shape_text(reference), shape_text(target));
  if (time_axis >= rank || time_axis < -rank) return fmt::format("{}, which have no axis {}", shapes, time_axis);
  const std::int64_t axis = axis_of(reference, time_axis);
  if (std::ssize(target) != rank) return shapes + ", which differ in more than the length of time";
  if (element_count(reference) == 0 || std::min(reference[axis], target[axis]) < kFewestFrames) {
    return fmt::format("{}, but a trajectory needs at least {} frames", shapes, kFewestFrames);
  }
  target[axis] = reference[axis];
  return reference == target ? "" : shapes + ", which differ in more than the length of time";
}

Histories::Histories(std::string tensor, const Tensor& reference, const Tensor& target, int time_axis,
                     const Options& options)
    : name_(std::move(tensor)),
      reference_(by_item(reference, time_axis)),
      target_(by_item(target, time_axis)),
      frames_(std::min(reference_.shape()[1], target_.shape()[1])),
      width_(reference_.shape()[2]),
      atol_(options.requirement.atol) {
  for (const DType type : {precision_of(reference), options.precision.value_or(precision_of(target))}) {
    roundoff_ = std::max(roundoff_, format_of(is_float(type) ? type : DType::f64).unit_roundoff);
  }
  for (std::int64_t item = 0; item < reference_.shape()[0]; ++item) {
    sizes_.push_back(size_of_item(values_of(reference_, item), width_));
  }
  // An item near zero takes its errors from larger ones.
  const double typical = std::max(median(sizes_), format_of(DType::f32).smallest_normal / roundoff_);
  for (double& size : sizes_) size = std::max(size, typical);
}

History Histories::operator[](std::size_t item) const {
  History history{values_of(reference_, item), Row(frames_), Row(frames_), std::max(roundoff_, atol_ / sizes_[item])};
  const Row& reference = history.values;
  const Row target = values_of(target_, item);
  Row low(width_, HUGE_VAL);
  Row high(width_, -HUGE_VAL);
  double size = sizes_[item];
  for (std::size_t t = 0; t < frames_; ++t) {
    size = std::max(size, largest_finite({&reference[t * width_], width_}));
    for (std::size_t e = 0, at = t * width_; e < width_; ++e, ++at) {
      history.separation[t] = std::max(history.separation[t], distance(reference[at], target[at]) / size);
      if (!(std::abs(reference[at]) <= sizes_[item])) continue;
      low[e] = std::min(low[e], reference[at]);
      high[e] = std::max(high[e], reference[at]);
      history.range = std::max(history.range, high[e] - low[e]);
    }
  }
  for (std::size_t t = 1; t < frames_; ++t) history.movement[t] = history.gap(t - 1, t);
  return history;
}

Row Histories::values_of(const Tensor& side, std::size_t item) const {
  Row row;
  append_values(side, item * side.shape()[1] * width_, frames_ * width_, row);
  return row;
}

}  // namespace whydiff::kernel
