// Layers that gather or scatter by index.

#include "exact/layout.h"
#include "exact/operators/openvino/layers.h"

namespace whydiff::exact::openvino {
namespace {

/// The first in which an index out of range gives zeros.
constexpr Index kVersionWithZeros = 8;

Outputs gather(const Call& call) {
  const Shape& shape = call.shape(0);
  const Index axis = call.has(2) ? from_front(call.integer(2), call.rank(0), "axis") : call.axis(0);
  Index batch_rank = call.int_attribute("batch_dims", 0);
  if (batch_rank < 0) batch_rank += call.rank(1);
  require(batch_rank >= 0 && batch_rank <= std::min(axis, call.rank(1)), "batch_dims is out of range");
  require(part_of(shape, 0, batch_rank) == part_of(call.shape(1), 0, batch_rank),
          "the batch axes of data and indices differ");
  const bool gives_zeros = call.int_attribute("version") >= kVersionWithZeros;
  Shape indices = call.list(1);
  for (Index& index : indices) {
    const bool is_outside = index < -shape[axis] || index >= shape[axis];
    index = is_outside && gives_zeros ? -1 : from_front(index, shape[axis], "index");
  }
  const Shape result =
      followed_by(followed_by(part_of(shape, 0, axis), part_of(call.shape(1), batch_rank)), part_of(shape, axis + 1));
  const Index batches = count_of(shape, 0, batch_rank);
  if (batches <= 1) return Value(taken(call.tensor(0), axis, indices).reshaped(result), call.type(0));

  const Tensor by_batch = call.tensor(0).reshaped(followed_by({batches}, part_of(shape, batch_rank)));
  const Index each = std::ssize(indices) / batches;
  std::vector<Value> parts;
  parts.reserve(batches);
  for (Index batch = 0; batch < batches; ++batch) {
    parts.emplace_back(
        taken(sliced(by_batch, 0, batch, 1), axis - batch_rank + 1, std::span(indices).subspan(batch * each, each)),
        call.type(0));
  }
  return Value(concatenated(parts, 0).tensor.reshaped(result), call.type(0));
}

/// An axis that is computed may be any.
void with_known_axis(const Node& node, Description& description) {
  if (node.attributes.contains("axis")) description.properties |= kLooksUp;
}

/// The data's row-major positions, in its shape.
Value positions_in(const Call& call) {
  return Value(list_value(first_numbers(call.tensor(0).size())).tensor.reshaped(call.shape(0)));
}

Value overwritten(const Call& call, const Value& positions, const Value& updates) {
  const auto flat = [](const Value& value) { return Value(value.tensor.reshaped({value.tensor.size()}), value.type); };
  require(positions.tensor.shape() == updates.tensor.shape(), "the updates do not have the shape of their places");
  const Value y = standard(call, "ScatterElements", {flat(call.input(0)), flat(positions), flat(updates)});
  return {y.tensor.reshaped(call.shape(0)), y.type};
}

Outputs scatter_update(const Call& call) {
  return overwritten(call, standard(call, "Gather", {positions_in(call), call.input(1)}, {{"axis", call.integer(3)}}),
                     call.input(2));
}

Outputs slice_scatter(const Call& call) {
  const std::optional<Value> axes = call.has(5) ? std::optional(call.input(5)) : std::nullopt;
  return overwritten(call,
                     standard(call, "Slice", {positions_in(call), call.input(2), call.input(3), axes, call.input(4)}),
                     call.input(1));
}

Outputs one_hot(const Call& call) {
  Integers indices = Integers::copy_of(call.integers(0).tensor());
  if (call.choice("negative_indices_mode", {"ignore_negative", "normalize"}) == "ignore_negative") {
    for (Index& index : indices) index = index < 0 ? INT64_MAX : index;
  }
  const auto one = [&](Index input) { return Value(call.tensor(input).reshaped({1}), call.type(input)); };
  return standard(call, "OneHot", {indices.as(DType::i64), call.input(1), concatenated({one(3), one(2)}, 0)},
                  attributes_among(call, {"axis"}));
}

constexpr Operator kIndexingLayers[] = {
    {"Gather",
     gather,
     {.kind = Kind::move, .properties = kDiscardsNan, .amend = with_known_axis},
     3,
     "axis:axis batch_dims version"},
    {"OneHot", one_hot, {Kind::selection}, 4, "axis negative_indices_mode"},
    {"ScatterUpdate", scatter_update, {.kind = Kind::move, .data = {0, 2}}, 4},
    {"SliceScatter", slice_scatter, {.kind = Kind::move, .data = {0, 1}}, 6},
};

}  // namespace

Family indexing_layers() { return kIndexingLayers; }

}  // namespace whydiff::exact::openvino
