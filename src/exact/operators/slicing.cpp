// Cutting, joining and padding along axes.

#include <algorithm>

#include "exact/layout.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

/// More padding than this could not be allocated, and less cannot overflow a sum.
constexpr Index kMaxPad = Index{1} << 32;

Outputs concat(const Call& call) {
  std::vector<Value> parts;
  parts.reserve(call.input_count());
  for (Index i = 0; i < call.input_count(); ++i) parts.push_back(call.input(i));
  return concatenated(parts, from_front(call.int_attribute("axis"), call.rank(0), "axis"));
}

Outputs split_tensor(const Call& call) {
  const Index axis = call.axis(0);
  const Index extent = call.shape(0)[axis];
  const Index count = call.output_count();
  require(count > 0 && call.int_attribute("num_outputs", count) == count, "num_outputs must count its outputs");
  Shape lengths = call.attribute_or_input("split", 1).value_or(Shape());
  if (lengths.empty()) {
    lengths.assign(count, ceil_div(extent, count));
    if (call.opset() >= 18) lengths.back() = extent - (count - 1) * lengths.front();
  }
  require(std::ssize(lengths) == count, "split must have an entry for each output");
  return split_into(call.input(0), axis, lengths);
}

Outputs slice(const Call& call) {
  const bool by_attributes = call.has_attribute("starts");
  const Shape starts = by_attributes ? call.ints_attribute("starts") : call.list(1);
  const Shape ends = by_attributes ? call.ints_attribute("ends") : call.list(2);
  const Shape axes =
      checked_axes(call.attribute_or_input("axes", 3).value_or(first_numbers(std::ssize(starts))), call.rank(0));
  const Shape steps = call.has(4) ? call.list(4) : Shape(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts, ends, axes and steps must have one length");

  Shape shape = call.shape(0);
  Shape strides = strides_of(shape);
  Index first = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(steps[i] != 0, "a step cannot be 0");
    const Index extent = shape[axes[i]];
    if (extent == 0) continue;
    const Index step = std::clamp(steps[i], -extent, extent);
    const Index last = step > 0 ? extent : extent - 1;
    const Index start = std::clamp<Index>(starts[i] < 0 ? starts[i] + extent : starts[i], 0, last);
    const Index end = std::clamp<Index>(ends[i] < 0 ? ends[i] + extent : ends[i], step > 0 ? 0 : -1, last);
    shape[axes[i]] = std::max<Index>(step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step), 0);
    first += start * strides[axes[i]];
    strides[axes[i]] *= step;
  }
  return Value(strided(call.tensor(0), shape, strides, first), call.type(0));
}

/// Where a padded axis takes its element `at` from, or -1 for the constant.
Index pad_source(std::string_view mode, Index at, Index extent) {
  if (at >= 0 && at < extent) return at;
  if (mode == "constant") return -1;
  require(extent > 0, "an empty axis can only be padded with a constant");
  if (mode == "edge" || extent == 1) return std::clamp<Index>(at, 0, extent - 1);
  if (mode == "wrap") return wrapped(at, extent);
  const Index period = 2 * (extent - 1);
  return std::min(wrapped(at, period), period - wrapped(at, period));
}

Tensor padded(const Tensor& x, Index axis, Index before, Index after, std::string_view mode, const Tensor* fill) {
  if (before == 0 && after == 0) return x;
  require(std::max(before, after) < kMaxPad && std::min(before, after) > -kMaxPad, "pads is out of range");
  const Index extent = x.shape()[axis];
  require(extent + before + after >= 0, "pads removes more than there is");
  const Index cut = std::max<Index>(-before, 0);
  const Index kept = extent - cut - std::max<Index>(-after, 0);
  Shape sources(extent + before + after);
  for (Index i = 0; i < std::ssize(sources); ++i) {
    sources[i] = pad_source(mode, i - before, extent);
    if (mode != "constant" && kept < extent &&
        (kept <= 0 || sources[i] != cut + pad_source(mode, i - before - cut, kept))) {
      throw Unsupported("the specification does not say whether Pad crops before or after it pads");
    }
  }
  return taken(x, axis, sources, fill);
}

Outputs pad(const Call& call) {
  const Shape pads = call.has_attribute("pads") ? call.ints_attribute("pads") : call.list(1);
  const Shape axes = call.has(3) ? checked_axes(call.list(3), call.rank(0)) : first_numbers(call.rank(0));
  require(pads.size() == 2 * axes.size(), "pads must have two entries for each axis");
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});

  Tensor y = call.tensor(0);
  Tensor fill(y.dtype(), {});
  if (call.has(2) && call.tensor(2).size() > 0) {
    y = converted(y, common_storage(call.input(0), call.input(2)));
    fill = converted(call.tensor(2), y.dtype()).reshaped({});
  } else if (call.has_attribute("value")) {
    y = call.reals(0).tensor();
    fill = Tensor::from_doubles(DType::f64, {}, std::vector{round_to(call.type(0), call.float_attribute("value", 0))});
  }
  for (std::size_t i = 0; i < axes.size(); ++i) y = padded(y, axes[i], pads[i], pads[axes.size() + i], mode, &fill);
  return Value(y, call.type(0));
}

Outputs center_crop_pad(const Call& call) {
  const Shape axes = checked_axes(call.ints_attribute("axes", first_numbers(call.rank(0))), call.rank(0));
  const Shape extents = call.list(1);
  require(extents.size() == axes.size(), "the shape must have an entry for each axis");
  Tensor y = call.tensor(0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(extents[i] >= 0, "the shape cannot be negative");
    const Index change = extents[i] - y.shape()[axes[i]];
    y = padded(y, axes[i], change / 2, change - change / 2, "constant", nullptr);
  }
  return Value(y, call.type(0));
}

Outputs triangle(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index diagonal = call.has(1) ? call.integer(1) : 0;
  const bool upper = call.flag("upper", true);
  Integers positions = Integers::uninitialized(shape);
  for (Index i = 0; i < positions.size(); ++i) {
    const Index offset = i % shape.back() - i / shape.back() % shape[shape.size() - 2];
    positions[i] = (upper ? offset >= diagonal : offset <= diagonal) ? i : -1;
  }
  return Value(picked(call.tensor(0), positions), call.type(0));
}

Outputs reverse_sequence(const Call& call) {
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Index batch_axis = call.int_attribute("batch_axis", 1);
  const Index time_axis = call.int_attribute("time_axis", 0);
  require((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
          "batch_axis and time_axis must be 0 and 1");
  call.require_shape(1, {shape[batch_axis]});
  const Integers lengths = call.integers(1);
  const Shape strides = strides_of(shape);
  Integers positions = Integers::uninitialized(shape);
  Shape at(shape.size());
  for (Index i = 0; i < positions.size(); ++i, advance(at, shape)) {
    const Index length = lengths[at[batch_axis]];
    require(length >= 0 && length <= shape[time_axis], "a sequence's length is out of range");
    const Index time = at[time_axis];
    positions[i] = time < length ? i + (length - 1 - 2 * time) * strides[time_axis] : i;
  }
  return Value(picked(call.tensor(0), positions), call.type(0));
}

constexpr Operator kSlicingOperators[] = {
    {"CenterCropPad", center_crop_pad, {Kind::move}, 2, "axes"},
    {"Concat", concat, {.kind = Kind::move, .properties = kRearranges, .data = kAllInputs}, kAnyNumber, "axis:axis"},
    {"Pad", pad, {.kind = Kind::move, .data = {0, 2}}, 4, "mode:constant|reflect|edge|wrap pads value"},
    {"ReverseSequence", reverse_sequence, {Kind::move, kRearranges}, 2, "batch_axis time_axis"},
    {"Slice", slice, {Kind::move, kDiscardsNan}, 5, "starts ends axes"},
    {"Split", split_tensor, {Kind::move, kDiscardsNan}, 2, "axis split num_outputs"},
    {"Trilu", triangle, {Kind::move, kDiscardsNan}, 2, "upper:flag"},
};

}  // namespace

Family slicing_operators() { return kSlicingOperators; }

}  // namespace whydiff::exact
