// Operators that tell attention where each token stands.

#include <algorithm>
#include <cmath>

#include "exact/attend.h"
#include "exact/elementwise.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/scalar.h"

namespace whydiff::exact::microsoft {
namespace {

/// Either one for each token, or the first token's alone.
Shape positions_of(const Call& call, Index batch, Index length) {
  if (call.rank(1) == 2) {
    call.require_shape(1, {batch, length});
    return call.list(1);
  }
  const Index first = call.integer(1);
  Shape positions = first_numbers(batch * length);
  for (Index& position : positions) position = wrapping_add(first, position % length);
  return positions;
}

Outputs rotary_embedding(const Call& call) {
  if (call.float_attribute("scale", 1) != 1)
    throw Unsupported("the specification does not say what RotaryEmbedding's scale multiplies");
  const Index table_width = 2 * call.shape_of_rank(2, 2)[1];
  require(table_width > 0, "the cosines are empty");
  const Index width = call.int_attribute("rotary_embedding_dim", 0);
  if (width != 0 && width != table_width)
    throw Unsupported("the specification does not say how tables wider than rotary_embedding_dim are read");
  Tensor x = call.float_input(0).tensor;
  if (call.rank(0) != 4) {
    const Index heads = call.int_attribute("num_heads", 0);
    const Index hidden = call.shape_of_rank(0, 3)[2];
    require(heads != 0 || width == 0, "rotary_embedding_dim needs num_heads");
    x = split_heads(x, heads != 0 ? heads : hidden / table_width);
  }
  if (width == 0 && x.shape()[3] != table_width)
    throw Unsupported("tables narrower than a head are not specified without rotary_embedding_dim");
  const Shape positions = positions_of(call, x.shape()[0], x.shape()[2]);
  const Tensor y = rotated(x, rows_at(call.float_input(2).tensor, positions),
                           rows_at(call.float_input(3).tensor, positions), call.flag("interleaved"));
  return Value(call.rank(0) == 4 ? y : merged_heads(y), call.type(0));
}

Outputs gemma_rotary_embedding(const Call& call) {
  const Shape& shape = call.shape_of_rank(1, 4);
  const Reals angles(call.reals(0, with_axis_removed(shape, 1)).tensor().reshaped(with_extent(shape, 1, 1)));
  const DType type = call.type(1);
  const Value cosines = mapped(angles, [](double angle) { return std::cos(angle); }).as(type);
  const Value sines = mapped(angles, [](double angle) { return std::sin(angle); }).as(type);
  const auto turned = [&](Index first) {
    return sum_of(product_of(call.float_input(first), cosines), product_of(call.float_input(first + 1), sines));
  };
  return {turned(1), turned(3)};
}

/// T5's buckets: one for each of the nearest distances, and then ever wider ones.
Index bucket_of(Index distance, Index buckets, Index max_distance) {
  const Index near = buckets / 2;
  if (distance < near) return distance;
  // The usual sizes put powers of two exactly on the edges, and they belong to the upper bucket.
  constexpr double kEdge = 1e-9;
  const double share =
      std::log(static_cast<double>(distance) / near) / std::log(static_cast<double>(max_distance) / near);
  return std::min(near + static_cast<Index>(share * (buckets - near) + kEdge), buckets - 1);
}

Outputs relative_position_bias(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 2);
  const Index length = call.integer(1);
  require(length >= 0 && call.integer(2) == length, "the queries and keys must be equally many");
  const bool both_ways = call.flag("is_bidirectional");
  const Index buckets = both_ways ? shape[0] / 2 : shape[0];
  const Index max_distance = call.int_attribute("max_distance");
  require(buckets >= 2 && max_distance > buckets / 2, "max_distance must lie beyond half of the buckets");
  Integers places = Integers::uninitialized({1, shape[1], length, length});
  for (Index i = 0; i < places.size(); ++i) {
    const Index ahead = i % length - i / length % length;
    const Index bucket = ahead <= 0  ? bucket_of(-ahead, buckets, max_distance)
                         : both_ways ? buckets + bucket_of(ahead, buckets, max_distance)
                                     : 0;
    // Despite its shape, the table lies head by head.
    places[i] = i / (length * length) * shape[0] + bucket;
  }
  return Value(picked(call.tensor(0), places), call.type(0));
}

Outputs gated_relative_position_bias(const Call& call) {
  call.shape_of_rank(0, 3);
  const Index heads = call.int_attribute("num_heads");
  const Value queries(split_heads(plus_bias(call, call.float_input(0), 1).tensor, heads));
  const Index width = call.shape_of_rank(3, 2)[1];
  require(width > 0 && width % 2 == 0, "the gates need an even number of columns");
  const Reals mixed(plus_bias(call, standard(call, "MatMul", {queries, call.float_input(3)}), 4).tensor);
  const Reals slopes = call.reals(5, {1, heads, 1, 1});
  const Index length = mixed.shape()[2];
  Reals gates = Reals::uninitialized(with_extent(mixed.shape(), 3, 1));
  for (Index i = 0; i < gates.size(); ++i) {
    const auto gate = [&](Index half) { return sigmoid(sum_of(mixed.row(2 * i + half, width / 2), call.sums())); };
    gates[i] = gate(0) * (gate(1) * slopes[i / length % heads] - 1) + 2;
  }
  call.require_shape(2, {1, heads, length, length});
  return product_of(gates.as(call.type(0)), call.float_input(2));
}

constexpr Operator kPositionOperators[] = {
    {"GatedRelativePositionBias",
     gated_relative_position_bias,
     {.kind = Kind::product,
      .properties = kApproximated,
      .factors = {0, 3},
      .terms = [](const terms::Use& use) { return extent(use, 3, 0); }},
     6,
     "num_heads"},
    {"GemmaRotaryEmbedding",
     gemma_rotary_embedding,
     {.kind = Kind::reduction, .properties = kCancels | kAbsoluteError | kPeriodic, .own_types = {0}},
     5},
    {"RelativePositionBias",
     relative_position_bias,
     {Kind::move, kDiscardsNan},
     3,
     "is_bidirectional:flag max_distance"},
    {"RotaryEmbedding",
     rotary_embedding,
     {Kind::reduction, kCancels},
     4,
     "interleaved:flag is_packed_batching num_heads rotary_embedding_dim scale"},
};

}  // namespace

Family position_operators() { return kPositionOperators; }

}  // namespace whydiff::exact::microsoft
