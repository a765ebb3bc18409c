#include <algorithm>
#include <cmath>

#include "exact/layout.h"
#include "exact/operators/ggml/families.h"

namespace whydiff::exact::ggml {
namespace {

/// Where the attributes say that a view lies in the first input.
struct Region {
  explicit Region(const Call& call)
      : shape(call.ints_attribute("shape")),
        strides(call.ints_attribute("strides")),
        first(call.int_attribute("offset")) {
    require(shape.size() == strides.size() && first >= 0, "the view is malformed");
    Index last = first;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
    require(last < call.tensor(0).size(), "the view reaches outside its tensor");
  }

  Shape shape;
  Shape strides;
  Index first;
};

Outputs view(const Call& call) {
  const Region region(call);
  return Value(strided(call.tensor(0), region.shape, region.strides, region.first), call.type(0));
}

/// What a tensor holds once a node has written its result into a view of it.
Outputs paste(const Call& call) {
  const Region region(call);
  call.require_shape(1, region.shape);
  Reals whole = Reals::copy_of(call.tensor(0));
  Shape at(region.shape.size());
  for (const double value : Reals(call.tensor(1))) {
    Index place = region.first;
    for (std::size_t axis = 0; axis < at.size(); ++axis) place += at[axis] * region.strides[axis];
    whole[place] = value;
    advance(at, region.shape);
  }
  return whole.as(call.type(0));
}

/// Rounds one block to the grid that ggml chooses for it.
void quantize_block(std::span<double> block, std::string_view type) {
  const auto half = [](double value) { return round_to(DType::f16, value); };
  const double levels = 1 << (type[1] - '0');
  const double peak = std::ranges::max(block, {}, [](double value) { return std::abs(value); });
  const auto [least, greatest] = std::ranges::minmax(block);
  const bool has_least = type.ends_with('1');
  const double scale = has_least        ? (greatest - least) / (levels - 1)
                       : type == "q8_0" ? std::abs(peak) / 127
                                        : -2 * peak / levels;
  for (double& value : block) {
    const double level = scale == 0 ? 0 : std::floor((value - (has_least ? least : 0)) / scale + 0.5);
    value = has_least ? half(least) + half(scale) * level : half(scale) * std::min(level, levels / 2 - 1);
  }
}

/// The first input as the result holds it. A narrower float is left to round as any storage does.
Tensor as_stored(const Call& call) {
  if (!call.has_attribute("blocks")) return call.tensor(0);
  constexpr Index kBlockLength = 32;
  const std::string_view type = call.choice("blocks", {"q8_0", "q4_0", "q4_1", "q5_0", "q5_1"});
  require(call.tensor(0).size() % kBlockLength == 0, "a row must hold whole blocks");
  Reals values = Reals::copy_of(call.tensor(0));
  for (Index i = 0; i < values.size() / kBlockLength; ++i) quantize_block(values.row(i, kBlockLength), type);
  return values.tensor();
}

Outputs copy(const Call& call) {
  const Shape& shape = call.ints_attribute("shape");
  require(element_count(shape) == call.tensor(0).size(), "the result must hold as many values as the input");
  const DType type = call.type_attribute("to", call.type(0));
  const Tensor values = as_stored(call).reshaped(shape);
  return Value(is_float(type) && is_float(values.dtype()) ? values : converted(values, type), type);
}

/// The third input, with the first's rows put where the second says.
Outputs set_rows(const Call& call) {
  const Shape& from = call.shape_of_rank(0, 4);
  const Shape& to = call.shape_of_rank(2, 4);
  call.require_shape(0, with_extent(to, 2, from[2]));
  const Shape places_shape{1, from[0], from[1], from[2]};
  const Integers places(broadcast_to(repeated(call.integers(1).tensor(), places_shape), places_shape));
  const Reals rows(as_stored(call));
  Reals whole = Reals::copy_of(call.tensor(2));
  for (Index i = 0; i < places.size(); ++i) {
    const Index row = i / from[2] * to[2] + from_front(places[i], to[2], "row");
    std::ranges::copy(rows.row(i, to[3]), whole.row(row, to[3]).begin());
  }
  return whole.as(call.type(2));
}

Outputs get_rows(const Call& call) {
  const Rows table(call, 0);
  const Shape& picks = call.shape_of_rank(1, 4);
  require(picks[0] == 1 && picks[1] == table.shape()[0] && picks[2] == table.shape()[1], "the indices do not fit");
  const Index length = table.shape()[3];
  const Integers rows = call.integers(1);
  Reals result = Reals::uninitialized({picks[1], picks[2], picks[3], length});
  for (Index i = 0; i < rows.size(); ++i)
    table.read(i / picks[3] * table.shape()[2] + from_front(rows[i], table.shape()[2], "row"), result.row(i, length));
  return result.as(call.type(0) == DType::i32 ? DType::i32 : DType::f32);
}

Outputs concat(const Call& call) {
  return concatenated({call.input(0), call.input(1)},
                      call.rank(0) - 1 - from_front(call.int_attribute("dim"), 4, "dim"));
}

Outputs repeat(const Call& call) {
  const Shape& shape = call.ints_attribute("shape");
  return Value(broadcast_to(repeated(call.tensor(0), shape), shape), call.type(0));
}

/// Storing in blocks rounds to a grid, and storing in another float type rounds as a cast does.
void with_storage(const Node& node, Description& description) {
  if (node.attributes.contains("blocks")) {
    description.kind = Kind::reduction;
    description.properties = kSteps;
  }
}

constexpr Description kCopy{.kind = Kind::move, .properties = kRearranges, .amend = with_storage};

constexpr Operator kMovementOperators[] = {
    {"CONCAT", concat, {.kind = Kind::move, .properties = kRearranges, .data = kAllInputs}, 2, "dim"},
    {"CONT", copy, kCopy, 1, "shape to blocks"},
    {"CPY", copy, kCopy, 1, "shape to blocks"},
    {"DUP", copy, kCopy, 1, "shape to blocks"},
    {"GET_ROWS", get_rows, {Kind::reduction, kDiscardsNan}, 2, "type"},
    {"PASTE", paste, {.kind = Kind::move, .properties = kDiscardsNan, .data = {0, 1}}, 2, "shape strides offset"},
    {"REPEAT", repeat, {Kind::move}, 1, "shape"},
    {"SET_ROWS",
     set_rows,
     {.kind = Kind::move, .properties = kDiscardsNan, .data = {0, 2}, .amend = with_storage},
     3,
     "blocks"},
    {"VIEW", view, {Kind::move, kDiscardsNan}, 1, "shape strides offset"},
};

}  // namespace

Tensor repeated(Tensor tensor, const Shape& shape) {
  require(tensor.shape().size() == shape.size(), "the operands must have as many axes");
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    const Index extent = tensor.shape()[axis];
    if (extent == 1 || extent == shape[axis]) continue;
    if (extent == 0 || shape[axis] % extent != 0)
      throw Error("{} cannot be repeated to {}", shape_text(tensor.shape()), shape_text(shape));
    Shape places = first_numbers(shape[axis]);
    for (Index& place : places) place %= extent;
    tensor = taken(tensor, axis, places);
  }
  return tensor;
}

Family movement_operators() { return kMovementOperators; }

}  // namespace whydiff::exact::ggml
