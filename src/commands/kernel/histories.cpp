#include "commands/kernel/histories.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "align/columns.h"
#include "commands/kernel/thresholds.h"
#include "core/error.h"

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

double value_at(const Tensor& by_items, std::int64_t item, std::int64_t element, std::int64_t frame) {
  return by_items.at((item * by_items.shape()[1] + frame) * by_items.shape()[2] + element);
}

/// The type that it was computed in: floats are often saved as doubles.
DType precision_of(const Tensor& tensor) {
  const bool holds_floats =
      tensor.dtype() == DType::f64 && std::ranges::all_of(tensor.values<double>(), [](double value) {
        return distance(value, round_to(DType::f32, value)) == 0;
      });
  return holds_floats ? DType::f32 : tensor.dtype();
}

/// The largest value, but of an item that overflows, the usual one: its last values dwarf all that came before.
double size_of_values(const Row& values, std::size_t width) {
  if (std::all_of(values.end() - width, values.end(), [](double value) { return std::isfinite(value); })) {
    return largest_finite(values);
  }
  Row sizes;
  for (std::size_t at = 0; at < values.size(); at += width) sizes.push_back(largest_finite({&values[at], width}));
  std::erase(sizes, 0);
  return sizes.empty() ? 0 : median(sizes);
}

/// The sides hold frames of `width` values.
History history_from(Row values, const Row& target, std::size_t width, double own_size, double resolution) {
  const std::size_t frames = values.size() / width;
  History history{std::move(values), Row(frames), Row(frames), resolution};
  const Row& reference = history.values;
  Row low(width, HUGE_VAL);
  Row high(width, -HUGE_VAL);
  double size = own_size;
  for (std::size_t t = 0; t < frames; ++t) {
    size = std::max(size, largest_finite({&reference[t * width], width}));
    for (std::size_t e = 0, at = t * width; e < width; ++e, ++at) {
      history.separation[t] = std::max(history.separation[t], distance(reference[at], target[at]) / size);
      if (!(std::abs(reference[at]) <= own_size)) continue;
      low[e] = std::min(low[e], reference[at]);
      high[e] = std::max(high[e], reference[at]);
      history.range = std::max(history.range, high[e] - low[e]);
    }
  }
  for (std::size_t t = 1; t < frames; ++t) history.movement[t] = history.gap(t - 1, t);
  return history;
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

void require_trajectories(const std::string& name, const Shape& reference, Shape target, int time_axis) {
  const auto rank = std::ssize(reference);
  const std::string shapes =
      fmt::format("For {}, the shapes are {} and {}", name, shape_text(reference), shape_text(target));
  if (time_axis >= rank || time_axis < -rank) throw Error("{}, which have no axis {}.", shapes, time_axis);
  if (std::ssize(target) == rank) {
    const std::int64_t axis = axis_of(reference, time_axis);
    if (element_count(reference) == 0 || std::min(reference[axis], target[axis]) < kFewestFrames) {
      throw Error("{}, but a trajectory needs at least {} saved steps.", shapes, kFewestFrames);
    }
    target[axis] = reference[axis];
  }
  if (reference != target) throw Error("{}, which differ in more than the length of the time axis.", shapes);
}

Histories::Histories(std::string tensor, const formats::Reader& reference, const formats::Reader& target, int time_axis,
                     const Options& options)
    : name_(std::move(tensor)),
      reference_(by_item(reference->load(), time_axis)),
      target_(by_item(target->load(), time_axis)),
      frames_(std::min(reference_.shape()[1], target_.shape()[1])),
      width_(reference_.shape()[2]),
      time_axis_(axis_of(reference->shape(), time_axis)),
      frame_shape_(reference->shape()),
      headings_(headings_of(reference, target)),
      atol_(options.requirement.atol),
      ignored_(reference_.shape()[0] * width_) {
  frame_shape_.erase(frame_shape_.begin() + time_axis_);
  if (time_axis_ != 0 || std::ssize(headings_) != reference_.shape()[0]) headings_.clear();
  for (const formats::Columns* columns : {formats::columns_of(reference), formats::columns_of(target)}) {
    if (columns != nullptr) printing_error_ += columns->printing_error;
  }
  for (const DType type : {precision_of(reference_), options.precision.value_or(precision_of(target_))}) {
    roundoff_ = std::max(roundoff_, format_of(is_float(type) ? type : DType::f64).unit_roundoff);
  }
  for (std::int64_t item = 0; item < reference_.shape()[0]; ++item) {
    sizes_.push_back(size_of_values(values_of(reference_, item), width_));
  }
  // An item near zero takes its errors from larger ones.
  const double typical = std::max(median(sizes_), least_size());
  for (double& size : sizes_) size = std::max(size, typical);
}

History Histories::operator[](std::size_t item) const {
  const double least = std::max(atol_, kPrintedResolution * printing_error_);
  Row reference = values_of(reference_, item);
  Row target = values_of(target_, item);
  for (std::size_t element = 0; element < width_; ++element) {
    if (!ignored_[item * width_ + element]) continue;
    for (std::size_t at = element; at < target.size(); at += width_) target[at] = reference[at];
  }
  return history_from(std::move(reference), target, width_, sizes_[item], std::max(roundoff_, least / sizes_[item]));
}

History Histories::history_of(std::size_t item, std::size_t element, double size, double resolution) const {
  return history_from(values_of(reference_, item, element), values_of(target_, item, element), 1, size,
                      resolution / size);
}

std::vector<Series> Histories::series_of(std::size_t item) const {
  std::vector<Series> all(width_, {Row(frames_), Row(frames_)});
  const Row reference = values_of(reference_, item);
  const Row target = values_of(target_, item);
  for (std::size_t t = 0, at = 0; t < frames_; ++t) {
    for (Series& series : all) {
      series.reference[t] = reference[at];
      series.target[t] = target[at++];
    }
  }
  return all;
}

Shape Histories::place_of(std::size_t item, std::size_t element) const {
  return coordinates_of(static_cast<std::int64_t>(item * width_ + element), frame_shape_);
}

Difference Histories::difference_at(std::size_t item, std::size_t element, std::size_t frame) const {
  Shape at = place_of(item, element);
  at.insert(at.begin() + time_axis_, static_cast<std::int64_t>(frame));
  return {at, value_at(reference_, item, element, frame), value_at(target_, item, element, frame)};
}

Row Histories::values_of(const Tensor& side, std::size_t item, std::size_t element) const {
  Row row(frames_);
  for (std::size_t t = 0; t < frames_; ++t) row[t] = value_at(side, item, element, t);
  return row;
}

Row Histories::values_of(const Tensor& side, std::size_t item) const {
  Row row;
  append_values(side, item * side.shape()[1] * width_, frames_ * width_, row);
  return row;
}

}  // namespace whydiff::kernel
