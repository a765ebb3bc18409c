// Layers that read a shape, make a tensor from a few numbers, or move values to places that their settings give.

#include <algorithm>

#include "exact/layout.h"
#include "exact/operators/openvino/layers.h"

namespace whydiff::exact::openvino {
namespace {

Value moved(const Call& call, Tensor tensor) { return {std::move(tensor), call.type(0)}; }

Outputs shape_of(const Call& call) { return as_indices(call, list_value(call.shape(0)), "output_type"); }

Outputs range(const Call& call) {
  const DType type = call.type_attribute("output_type", call.type(0));
  Values bounds;
  for (const Index input : {0, 1, 2}) {
    const Value& bound = call.input(input);
    // Indices are worked out wide, since a bound such as the greatest i64 need not fit the result's type.
    const auto to = static_cast<Index>(is_float(type) ? type : DType::i64);
    bounds.emplace_back(is_float(type) && is_float(bound.type) ? Value(bound.tensor, type)
                                                               : standard(call, "Cast", {bound}, {{"to", to}}));
  }
  const Value y = standard(call, "Range", bounds);
  return is_float(type) ? y : Value(converted(y.tensor, type));
}

Outputs eye(const Call& call) {
  const Shape matrix{call.integer(0), call.integer(1)};
  const Value one = standard(call, "EyeLike", {Value(Tensor(DType::u8, matrix))},
                             {{"k", call.integer(2)}, {"dtype", call.int_attribute("output_type")}});
  return Value(broadcast_to(one.tensor, followed_by(call.has(3) ? call.list(3) : Shape{}, matrix)), one.type);
}

Outputs broadcast(const Call& call) {
  const std::string_view mode = call.choice("mode", {"numpy", "bidirectional", "explicit"});
  const Shape target = call.list(1);
  if (mode == "bidirectional") return standard(call, "Expand", {call.input(0), call.input(1)});
  require(std::ranges::all_of(target, [](Index extent) { return extent >= 0; }), "an extent cannot be negative");
  if (mode == "numpy") return moved(call, broadcast_to(call.tensor(0), target));
  const Shape axes = checked_axes(call.list(2), std::ssize(target));
  require(std::ssize(axes) == call.rank(0) && std::ranges::is_sorted(axes), "each axis must be mapped, in order");
  Shape shape(target.size(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = call.shape(0)[i];
  return moved(call, broadcast_to(call.tensor(0).reshaped(shape), target));
}

/// An axis that is longer than 1 stays, even if it is listed.
Outputs squeeze(const Call& call) {
  Shape shape = call.shape(0);
  Shape axes = call.has(1) ? call.list(1) : Shape{};
  if (axes.empty()) axes = first_numbers(call.rank(0));
  for (const Index axis : axes) {
    Index& extent = shape[from_front(axis, call.rank(0), "axis")];
    if (extent == 1) extent = -1;
  }
  std::erase(shape, -1);
  return moved(call, call.tensor(0).reshaped(shape));
}

Outputs transpose(const Call& call) {
  const Shape order = call.list(1);
  return standard(call, "Transpose", {call.input(0)}, order.empty() ? Attributes{} : Attributes{{"perm", order}});
}

Outputs tile(const Call& call) {
  const Shape repeats = call.list(1);
  const std::size_t rank = std::max(repeats.size(), call.shape(0).size());
  const auto widened = [&](const Shape& shape) { return followed_by(Shape(rank - shape.size(), 1), shape); };
  return standard(call, "Tile",
                  {moved(call, call.tensor(0).reshaped(widened(call.shape(0)))), list_value(widened(repeats))});
}

Outputs split(const Call& call) {
  const Index axis = from_front(call.integer(1), call.rank(0), "axis");
  const Index count = call.int_attribute("num_splits");
  require(count > 0 && count == call.output_count(), "num_splits must count its outputs");
  return split_into(call.input(0), axis, Shape(count, call.shape(0)[axis] / count));
}

Outputs variadic_split(const Call& call) {
  const Index axis = from_front(call.integer(1), call.rank(0), "axis");
  Shape lengths = call.list(2);
  require(std::ssize(lengths) == call.output_count(), "it needs a length for each output");
  Index rest = call.shape(0)[axis];
  for (const Index length : lengths) rest = length == -1 ? rest : wrapping_subtract(rest, length);
  if (const auto open = std::ranges::find(lengths, -1); open != lengths.end()) *open = rest;
  return split_into(call.input(0), axis, lengths);
}

/// NumPy's basic indexing: each step is a slice, a single index, a new axis or an ellipsis.
Outputs strided_slice(const Call& call) {
  const Shape begin = call.list(1);
  const Shape end = call.list(2);
  const Shape stride = call.has(3) ? call.list(3) : Shape(begin.size(), 1);
  require(end.size() == begin.size() && stride.size() == begin.size(), "begin, end and stride must have one length");
  const auto is_set = [&](const char* name, Index step) {
    const Shape mask = call.ints_attribute(name, {});
    return step < std::ssize(mask) && mask[step] != 0;
  };
  Tensor y = call.tensor(0);
  Index axis = 0;
  for (Index step = 0; step < std::ssize(begin); ++step) {
    if (is_set("ellipsis_mask", step)) {
      Index later = 0;
      for (Index next = step + 1; next < std::ssize(begin); ++next) later += is_set("new_axis_mask", next) ? 0 : 1;
      axis = std::max(axis, std::ssize(y.shape()) - later);
      continue;
    }
    if (is_set("new_axis_mask", step)) {
      y = y.reshaped(with_axis_inserted(y.shape(), axis++, 1));
      continue;
    }
    require(axis < std::ssize(y.shape()), "it slices more axes than there are");
    const bool from_start = is_set("begin_mask", step);
    if (is_set("shrink_axis_mask", step)) {
      const Index position = from_front(from_start ? 0 : begin[step], y.shape()[axis], "index");
      y = sliced(y, axis, position, 1).reshaped(with_axis_removed(y.shape(), axis));
      continue;
    }
    const auto [start, finish] = stride[step] > 0 ? std::pair(Index{0}, INT64_MAX) : std::pair(INT64_MAX, INT64_MIN);
    y = standard(call, "Slice",
                 {moved(call, y), list_value({from_start ? start : begin[step]}),
                  list_value({is_set("end_mask", step) ? finish : end[step]}), list_value({axis++}),
                  list_value({stride[step]})})
            .tensor;
  }
  return moved(call, y);
}

/// Mirrors an axis with its edge, which ONNX's `reflect` leaves out.
Tensor mirrored(const Tensor& x, Index axis, Index before, Index after) {
  const Index extent = x.shape()[axis];
  if (before < 0 || after < 0) throw Unsupported("symmetric padding that crops is not implemented");
  require(before <= extent && after <= extent, "symmetric padding cannot be longer than the axis");
  Shape sources;
  for (Index at = -before; at < extent + after; ++at)
    sources.push_back(at < 0 ? -1 - at : std::min(at, 2 * extent - 1 - at));
  return taken(x, axis, sources);
}

Outputs pad(const Call& call) {
  const Shape before = call.list(1);
  const Shape after = call.list(2);
  require(std::ssize(before) == call.rank(0) && after.size() == before.size(), "it needs pads for each axis");
  const std::string mode(call.choice("pad_mode", {"constant", "edge", "reflect", "symmetric"}));
  if (mode != "symmetric") {
    Values inputs{call.input(0), list_value(followed_by(before, after))};
    if (call.has(3)) inputs.emplace_back(call.input(3));
    return standard(call, "Pad", inputs, {{"mode", mode}});
  }
  Tensor y = call.tensor(0);
  for (Index axis = 0; axis < call.rank(0); ++axis) y = mirrored(y, axis, before[axis], after[axis]);
  return moved(call, y);
}

Outputs roll(const Call& call) {
  const Shape axes = call.list(2);
  Shape shifts = call.list(1);
  if (shifts.size() == 1) shifts = Shape(axes.size(), shifts[0]);
  require(shifts.size() == axes.size(), "it needs a shift for each axis");
  Tensor y = call.tensor(0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index axis = from_front(axes[i], call.rank(0), "axis");
    const Index extent = y.shape()[axis];
    Shape sources = first_numbers(extent);
    for (Index& source : sources) source = wrapped(source - shifts[i] % extent, extent);
    y = taken(y, axis, sources);
  }
  return moved(call, y);
}

Outputs reverse(const Call& call) {
  const Shape given = call.list(1);
  Shape axes;
  const bool is_mask = call.choice("mode", {"index", "mask"}) == "mask";
  for (Index i = 0; i < std::ssize(given); ++i) {
    if (!is_mask || given[i] != 0) axes.push_back(is_mask ? i : given[i]);
  }
  Tensor y = call.tensor(0);
  for (const Index axis : checked_axes(axes, call.rank(0))) {
    Shape sources = first_numbers(y.shape()[axis]);
    std::ranges::reverse(sources);
    y = taken(y, axis, sources);
  }
  return moved(call, y);
}

Outputs shuffle_channels(const Call& call) {
  const Index axis = call.axis(1);
  const Index channels = call.shape(0)[axis];
  const Index groups = call.int_attribute("group", 1);
  require(groups > 0 && channels % groups == 0, "group must divide the channels");
  Shape sources = first_numbers(channels);
  for (Index& source : sources) source = source % groups * (channels / groups) + source / groups;
  return moved(call, taken(call.tensor(0), axis, sources));
}

constexpr Operator kMovementLayers[] = {
    {"Broadcast", broadcast, {Kind::move}, 3, "mode"},
    {"Eye", eye, {Kind::selection}, 4, "output_type"},
    {"Pad", pad, {.kind = Kind::move, .data = {0, 3}}, 4, "pad_mode:constant|edge|reflect|symmetric"},
    {"Range",
     range,
     {.kind = Kind::generator,
      .properties = kRoundsCoordinates | kCounts,
      .settings = kAllInputs,
      .own_types = kAllInputs,
      .terms = terms::result_coordinates},
     3,
     "output_type"},
    {"Reverse", reverse, {Kind::move, kRearranges}, 2, "mode"},
    {"Roll", roll, {Kind::move, kRearranges}, 3},
    {"ShapeOf", shape_of, {Kind::shape}, 1, "output_type"},
    {"ShuffleChannels", shuffle_channels, {Kind::move, kRearranges}, 1, "axis:axis group"},
    {"Split", split, {Kind::move, kDiscardsNan}, 2, "num_splits"},
    {"Squeeze", squeeze, {Kind::move, kRearranges}, 2},
    {"StridedSlice",
     strided_slice,
     {Kind::move, kDiscardsNan},
     4,
     "begin_mask end_mask new_axis_mask shrink_axis_mask ellipsis_mask"},
    {"Tile", tile, {Kind::move}, 2},
    {"Transpose", transpose, {Kind::move, kRearranges}, 2},
    {"VariadicSplit", variadic_split, {Kind::move, kDiscardsNan}, 3},
};

}  // namespace

Family movement_layers() { return kMovementLayers; }

}  // namespace whydiff::exact::openvino
