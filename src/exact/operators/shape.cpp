// Operators that read a shape, or put the same elements in another.

#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

Value reshaped(const Call& call, Shape shape) { return {call.tensor(0).reshaped(std::move(shape)), call.type(0)}; }

Outputs identity(const Call& call) { return call.value(0); }

Outputs shape_of(const Call& call) {
  const Index rank = call.rank(0);
  const auto bound = [rank](Index axis) { return std::clamp<Index>(axis < 0 ? axis + rank : axis, 0, rank); };
  const Shape part =
      part_of(call.shape(0), bound(call.int_attribute("start", 0)), bound(call.int_attribute("end", rank)));
  return Value(Tensor::from_integers(DType::i64, {std::ssize(part)}, part));
}

Outputs size(const Call& call) { return Value(Tensor::from_integers(DType::i64, {}, Shape{call.tensor(0).size()})); }

Outputs reshape(const Call& call) {
  Shape shape = call.list(1);
  const bool zero_copies = !call.flag("allowzero");
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || !zero_copies) continue;
    require(axis < call.rank(0), "a 0 in the new shape has no axis to copy");
    shape[axis] = call.shape(0)[axis];
  }
  if (const auto inferred = std::find(shape.begin(), shape.end(), -1); inferred != shape.end()) {
    *inferred = 1;
    const Index known = element_count(shape);
    if (known == 0) throw Unsupported("a -1 beside an empty axis in Reshape is undefined");
    *inferred = call.tensor(0).size() / known;
  }
  return reshaped(call, shape);
}

Outputs flatten(const Call& call) {
  const Index axis = call.int_attribute("axis", 1) == call.rank(0) ? call.rank(0) : call.axis(1);
  return reshaped(call, {count_of(call.shape(0), 0, axis), count_of(call.shape(0), axis)});
}

Outputs squeeze(const Call& call) {
  Shape shape = call.shape(0);
  const std::optional<Shape> given = call.attribute_or_input("axes", 1);
  if (!given) {
    std::erase(shape, 1);
    return reshaped(call, shape);
  }
  if (given->empty() && std::count(shape.begin(), shape.end(), 1) > 0 &&
      open_answer(call, {"what an empty list of axes squeezes", {"every axis", "none"}}) == 0) {
    std::erase(shape, 1);
  }
  for (const Index axis : checked_axes(*given, call.rank(0))) {
    if (shape[axis] != 1) throw Error("axis {} of {} is not of length 1", axis, shape_text(call.shape(0)));
    shape[axis] = -1;
  }
  std::erase(shape, -1);
  return reshaped(call, shape);
}

Outputs unsqueeze(const Call& call) {
  Shape axes = call.has_attribute("axes") ? call.ints_attribute("axes") : call.list(1);
  axes = checked_axes(axes, call.rank(0) + std::ssize(axes));
  std::sort(axes.begin(), axes.end());
  Shape shape = call.shape(0);
  for (const Index axis : axes) shape = with_axis_inserted(shape, axis, 1);
  return reshaped(call, shape);
}

Outputs transpose(const Call& call) {
  const Shape axes = first_numbers(call.rank(0));
  const Shape order = call.ints_attribute("perm", {axes.rbegin(), axes.rend()});
  require(std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()), "perm must list each axis once");
  return Value(permuted(call.tensor(0), order), call.type(0));
}

Outputs expand(const Call& call) {
  return Value(broadcast_to(call.tensor(0), broadcast_shape(call.shape(0), call.list(1))), call.type(0));
}

Outputs tile(const Call& call) {
  const Shape repeats = call.list(1);
  require(std::ssize(repeats) == call.rank(0), "repeats must have an entry for each axis");
  Shape once;
  Shape repeated;
  Shape shape;
  for (Index axis = 0; axis < call.rank(0); ++axis) {
    const Index extent = call.shape(0)[axis];
    once = followed_by(once, {1, extent});
    repeated = followed_by(repeated, {repeats[axis], extent});
    shape.push_back(element_count({repeats[axis], extent}));
  }
  return Value(broadcast_to(call.tensor(0).reshaped(once), repeated).reshaped(shape), call.type(0));
}

Index block_size(const Call& call) {
  const Index block = call.int_attribute("blocksize");
  require(block > 0 && block <= UINT16_MAX, "blocksize is out of range");
  return block;
}

Outputs depth_to_space(const Call& call) {
  const Shape& x = call.shape_of_rank(0, 4);
  const Index block = block_size(call);
  require(x[1] % (block * block) == 0, "the channels must be a multiple of blocksize squared");
  const Index channels = x[1] / (block * block);
  const Tensor y =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? permuted(call.tensor(0).reshaped({x[0], block, block, channels, x[2], x[3]}), {0, 3, 4, 1, 5, 2})
          : permuted(call.tensor(0).reshaped({x[0], channels, block, block, x[2], x[3]}), {0, 1, 4, 2, 5, 3});
  return Value(y.reshaped({x[0], channels, x[2] * block, x[3] * block}), call.type(0));
}

Outputs space_to_depth(const Call& call) {
  const Shape& x = call.shape_of_rank(0, 4);
  const Index block = block_size(call);
  require(x[2] % block == 0 && x[3] % block == 0, "the height and width must be multiples of blocksize");
  const Index height = x[2] / block;
  const Index width = x[3] / block;
  const Tensor y = permuted(call.tensor(0).reshaped({x[0], x[1], height, block, width, block}), {0, 3, 5, 1, 2, 4});
  return Value(y.reshaped({x[0], x[1] * block * block, height, width}), call.type(0));
}

constexpr Operator kShapeOperators[] = {
    {"DepthToSpace", depth_to_space, {Kind::move, kRearranges}, 1, "mode:DCR|CRD blocksize"},
    {"Expand", expand, {Kind::move}, 2},
    {"Flatten", flatten, {Kind::move, kRearranges}, 1, "axis"},
    {"Identity", identity, {Kind::move, kCopies}},
    {"Reshape", reshape, {.kind = Kind::move, .properties = kRearranges, .result_shape = 1}, 2, "allowzero"},
    {"Shape", shape_of, {Kind::shape}, 1, "start end"},
    {"Size", size, {Kind::shape}},
    {"SpaceToDepth", space_to_depth, {Kind::move, kRearranges}, 1, "blocksize"},
    {"Squeeze", squeeze, {Kind::move, kRearranges}, 2, "axes"},
    {"Tile", tile, {Kind::move}, 2},
    {"Transpose", transpose, {Kind::move, kRearranges}, 1, "perm"},
    {"Unsqueeze", unsqueeze, {Kind::move, kRearranges}, 2, "axes"},
};

}  // namespace

Family shape_operators() { return kShapeOperators; }

}  // namespace whydiff::exact
