// Attention and MultiHeadAttention, which share their masks and caches.

#include "exact/operators/microsoft/attention.h"

#include <algorithm>
#include <cmath>

#include "exact/attend.h"
#include "exact/layout.h"
#include "exact/open.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/scalar.h"

namespace whydiff::exact::microsoft {
namespace {

constexpr float kUsualFilter = -10000;
/// That of GPT-NeoX, for which Attention got `do_rotary`.
constexpr double kRotaryBase = 10000;

/// Each by head.
struct Operands {
  Tensor queries;
  Tensor keys;
  Tensor values;
  Index past_length = 0;
};

/// A mask of one axis holds the end of each sample's keys, and then perhaps their starts.
Tensor kept_by_lengths(const Shape& given, Index batch, Index queries, Index keys) {
  const bool has_starts = std::ssize(given) == 2 * batch;
  if (std::ssize(given) == 3 * batch + 2) {
    for (Index sample = 0; sample <= batch; ++sample) {
      if (given[batch + sample] != sample * queries || given[2 * batch + 1 + sample] != sample * keys)
        throw Unsupported("a mask that moves the starts of the samples is not implemented");
    }
  } else {
    require(has_starts || std::ssize(given) == batch, "the mask must have one or two numbers for each sample");
  }
  Integers kept = Integers::uninitialized({batch, 1, 1, keys});
  for (Index i = 0; i < kept.size(); ++i)
    kept[i] = i % keys < given[i / keys] && (!has_starts || i % keys >= given[batch + i / keys]) ? 1 : 0;
  return kept.tensor();
}

/// Any form of mask as [batch, 1, queries, keys], positive for a key that takes part.
Reals kept_keys(const Call& call, Index position, const Operands& operands) {
  const Index batch = operands.queries.shape()[0];
  const Index queries = operands.queries.shape()[2];
  const Index keys = operands.keys.shape()[2];
  const Shape& shape = call.shape_of_rank_at_least(position, 1);
  Tensor kept = call.integers(position).tensor();
  if (shape.size() == 1) {
    kept = kept_by_lengths(call.list(position), batch, queries, keys);
  } else if (shape.size() == 2) {
    kept = kept.reshaped({shape[0], 1, 1, shape[1]});
  } else if (shape.size() == 3) {
    kept = kept.reshaped(with_axis_inserted(shape, 1, 1));
  } else {
    // Megatron's mask is as large as the longest sequence.
    require(shape.size() == 4 && shape[2] >= operands.past_length + queries && shape[3] >= keys,
            "the mask does not cover the sequence");
    kept = sliced(sliced(kept, 2, operands.past_length, queries), 3, 0, keys);
  }
  return Reals(broadcast_to(kept, {batch, 1, queries, keys}));
}

/// The last key that the first query may see, if attention is causal.
Index diagonal_of(const Call& call, const Operands& operands) {
  const Index queries = operands.queries.shape()[2];
  const Index at_end = operands.keys.shape()[2] - queries;
  if (at_end == operands.past_length || queries == 1) return at_end;
  const OpenPoint point{"causal attention with unequal numbers of new queries and keys",
                        {"the first query lines up with the first new key", "the last query with the last key"}};
  return open_answer(call, point) == 0 ? operands.past_length : at_end;
}

/// Flags the queries that see masked keys alone. Gives whether one of the others gives weight to a masked key.
bool flag_masked_queries(Attended& attended, const Reals& kept) {
  const Shape& shape = attended.weights.shape();
  bool leaks = false;
  for (Index row = 0; row < attended.keyless.size(); ++row) {
    const auto mask = kept.row(row / (shape[1] * shape[2]) * shape[2] + row % shape[2], shape[3]);
    bool has_key = false;
    bool weighs_masked = false;
    for (Index key = 0; key < shape[3]; ++key) {
      const Index place = row * shape[3] + key;
      has_key = has_key || (mask[key] > 0 && attended.masked[place] != -kInf);
      weighs_masked = weighs_masked || (mask[key] <= 0 && attended.weights[place] > 0);
    }
    if (!has_key) attended.keyless[row] = 1;
    leaks = leaks || (has_key && weighs_masked);
  }
  return leaks;
}

Attended attend_with_mask(const Call& call, const Operands& operands, Index mask, std::optional<Index> bias) {
  Scoring scoring{call.float_attribute("scale", 0)};
  if (bias && call.has(*bias)) {
    call.shape_of_rank(*bias, 4);
    scoring.biases.push_back(call.float_input(*bias).tensor);
  }
  if (call.flag("unidirectional")) {
    scoring.visible = [diagonal = diagonal_of(call, operands)](Index /*sample*/, Index query) {
      return KeyRange{0, diagonal + query + 1};
    };
  }
  if (!call.has(mask)) return attend(operands.queries, operands.keys, operands.values, scoring, call.sums());

  const Reals kept = kept_keys(call, mask, operands);
  const auto with_filter = [&](double filter) {
    Scoring filtered = scoring;
    filtered.biases.push_back(mapped(kept, [=](double flag) { return flag > 0 ? 0 : filter; }).tensor());
    return attend(operands.queries, operands.keys, operands.values, filtered, call.sums());
  };
  const double filter = call.float_attribute("mask_filter_value", kUsualFilter);
  Attended attended = with_filter(filter);
  // Fused kernels skip masked keys, which a filter this large is meant to do.
  const OpenPoint point{"masked keys whose scores outweigh mask_filter_value", {"they take part", "they are left out"}};
  const bool leaks = flag_masked_queries(attended, kept);
  return leaks && filter <= kUsualFilter && open_answer(call, point) == 1 ? with_filter(-kInf) : attended;
}

/// The number of tokens in a cache, which is all that it has room for unless an input says otherwise.
Index length_of_past(const Call& call, Index room, std::optional<Index> length) {
  if (!length) return room;
  const Index given = call.integer(*length);
  require(given >= 0 && given <= room, "the past does not fit its buffer");
  return given;
}

Tensor after_past(const Tensor& past, Index past_length, const Tensor& fresh) {
  return concatenated({Value(sliced(past, 2, 0, past_length)), Value(fresh)}, 2).tensor;
}

/// The state at the start of a buffer that the past and the present share. What follows it is not specified.
Tensor in_buffer(const Call& call, Index output, const Tensor& state, const Tensor& buffer) {
  const Index axis = std::ssize(buffer.shape()) - 2;
  const Index used = state.shape()[axis];
  const Index room = buffer.shape()[axis];
  require(used <= room, "the new tokens do not fit the buffer");
  Integers unused = Integers::zeros({room, 1});
  std::fill(unused.begin() + used, unused.end(), 1);
  report_undefined(call, output, broadcast_to(unused.tensor(), buffer.shape()), "a cache's unused part is undefined");
  return concatenated({Value(state), Value(sliced(buffer, axis, used, room - used))}, axis).tensor;
}

Tensor rotated_from(const Call& call, const Tensor& x, Index first_position) {
  const Shape& shape = x.shape();
  const Index given = call.int_attribute("rotary_embedding_dim", 0);
  const Index width = given == 0 ? shape[3] : given;
  require(width > 0 && width <= shape[3] && width % 2 == 0, "it must rotate an even part of each head");
  const Index pairs = width / 2;
  Reals angles = Reals::uninitialized({shape[0], shape[2], pairs});
  for (Index i = 0; i < angles.size(); ++i)
    angles[i] = (first_position + i / pairs % shape[2]) / std::pow(kRotaryBase, static_cast<double>(i % pairs) / pairs);
  return rotated(x, mapped(angles, [](double angle) { return std::cos(angle); }),
                 mapped(angles, [](double angle) { return std::sin(angle); }), false);
}

Outputs attention(const Call& call) {
  call.shape_of_rank(0, 3);
  call.shape_of_rank(1, 2);
  const Value projected = plus_bias(call, standard(call, "MatMul", {call.float_input(0), call.float_input(1)}), 2);
  return attend_to_projection(call, projected.tensor, call.type(0), {3, 4, 5, 6});
}

/// One of the parts of [batch, sequence, heads, parts, size], by head.
Tensor unpacked(const Call& call, Index position, Index part, Index parts) {
  const Shape& shape = call.shape_of_rank(position, 5);
  require(shape[2] == call.int_attribute("num_heads") && shape[3] == parts, "the packed input has the wrong shape");
  const Tensor chosen = sliced(call.float_input(position).tensor, 3, part, 1);
  return permuted(chosen.reshaped(with_axis_removed(shape, 3)), {0, 2, 1, 3});
}

Operands multi_head_operands(const Call& call) {
  const auto by_head = [&](Index position) {
    if (position > 0 && call.rank(position) == 4) return call.float_input(position).tensor;
    call.shape_of_rank(position, 3);
    return split_heads(call.float_input(position).tensor, call.int_attribute("num_heads"));
  };
  Operands it = !call.has(1)   ? Operands{unpacked(call, 0, 0, 3), unpacked(call, 0, 1, 3), unpacked(call, 0, 2, 3)}
                : !call.has(2) ? Operands{by_head(0), unpacked(call, 1, 0, 2), unpacked(call, 1, 1, 2)}
                               : Operands{by_head(0), by_head(1), by_head(2)};
  if (!call.has(3)) return it;
  const auto width = [](const Tensor& x) { return x.shape()[1] * x.shape()[3]; };
  call.require_shape(3, {width(it.queries) + width(it.keys) + width(it.values)});
  const OpenPoint point{"the bias of keys and values that come by head", {"they have had it", "it is added"}};
  const bool have_bias = call.has(1) && call.rank(1) == 4 && open_answer(call, point) == 0;
  Index first = 0;
  for (Tensor* x : {&it.queries, &it.keys, &it.values}) {
    const Tensor bias = sliced(call.float_input(3).tensor, 0, first, width(*x));
    first += width(*x);
    if (have_bias && x != &it.queries) continue;
    *x = standard(call, "Add", {Value(*x), Value(bias.reshaped({x->shape()[1], 1, x->shape()[3]}))}).tensor;
  }
  return it;
}

Outputs multi_head_attention(const Call& call) {
  if (call.has(9)) throw Unsupported("MultiHeadAttention with cache_indirection is not implemented");
  if (call.wants(3) && (call.has(4) || call.has(5) || call.flag("unidirectional")))
    throw Unsupported("the specification does not say whether the qk output is masked");
  Operands it = multi_head_operands(call);
  const bool has_past = call.has(6) || call.has(7);
  const bool shares_buffer = has_past && call.has(8);
  if (has_past) {
    if (call.has(1) && call.rank(1) == 4) throw Unsupported("a past before keys that come by head is not specified");
    const Index room = call.shape_of_rank(6, 4)[2];
    require(call.shape_of_rank(7, 4)[2] == room, "the past keys and values do not match");
    it.past_length = length_of_past(call, room, shares_buffer ? std::optional<Index>(8) : std::nullopt);
    it.keys = after_past(call.float_input(6).tensor, it.past_length, it.keys);
    it.values = after_past(call.float_input(7).tensor, it.past_length, it.values);
  }
  const Attended attended = attend_with_mask(call, it, 4, 5);
  const DType type = call.type(0);
  return {merged_result(call, attended, type),
          Value(shares_buffer ? in_buffer(call, 1, it.keys, call.tensor(6)) : it.keys, type),
          Value(shares_buffer ? in_buffer(call, 2, it.values, call.tensor(7)) : it.values, type),
          attended.scaled.as(type)};
}

double projection_or_keys(const terms::Use& use) {
  const double head = extent(use, 1, 1) / 3 / count_in(use, "num_heads");
  return std::max({extent(use, 0, 2), head, extent(use, 0, 1) + extent(use, 4, 3)});
}

double head_or_keys(const terms::Use& use) {
  const auto rank = [&](std::size_t input) { return input < use.inputs.size() ? use.inputs[input].shape().size() : 0; };
  const double head = extent(use, 0, -1) / (rank(0) == 3 ? count_in(use, "num_heads") : 1);
  const double keys = rank(0) == 5 ? extent(use, 0, 1) : extent(use, 1, rank(1) == 4 ? 2 : 1);
  return std::max(head, keys + extent(use, 6, 2));
}

constexpr Operator kAttentionOperators[] = {
    {"Attention",
     attention,
     {.kind = Kind::product,
      .properties = kApproximated,
      .factors = {0, 1, 4},
      .terms = projection_or_keys,
      .channels = terms::matrix_channels},
     7,
     "unidirectional:flag do_rotary:flag scale:real mask_filter_value num_heads past_present_share_buffer "
     "qkv_hidden_sizes rotary_embedding_dim"},
    {"MultiHeadAttention",
     multi_head_attention,
     {.kind = Kind::product, .properties = kApproximated, .factors = {0, 1, 2, 6, 7}, .terms = head_or_keys},
     10,
     "unidirectional:flag scale:real mask_filter_value num_heads"},
};

}  // namespace

std::array<Tensor, 3> queries_keys_values(const Call& call, const Tensor& projected) {
  const Index axis = std::ssize(projected.shape()) - 1;
  const Shape widths = call.ints_attribute("qkv_hidden_sizes", Shape(3, projected.shape()[axis] / 3));
  require(widths.size() == 3, "qkv_hidden_sizes must have three numbers");
  const std::vector<Value> parts = split_into(Value(projected), axis, widths);
  return {parts[0].tensor, parts[1].tensor, parts[2].tensor};
}

Outputs attend_to_projection(const Call& call, const Tensor& projected, DType type, const AttentionInputs& inputs) {
  const Index heads = call.int_attribute("num_heads");
  const auto [queries, keys, values] = queries_keys_values(call, projected);
  Operands it{split_heads(queries, heads), split_heads(keys, heads), split_heads(values, heads)};
  const bool has_past = call.has(inputs.past);
  const bool shares_buffer = has_past && call.flag("past_present_share_buffer");
  if (shares_buffer && !inputs.past_length) throw Unsupported("a shared buffer needs the length of its past");
  if (has_past) {
    const Shape& shape = call.shape_of_rank(inputs.past, 5);
    require(shape[0] == 2, "the past must hold keys and values");
    it.past_length = length_of_past(call, shape[3], shares_buffer ? inputs.past_length : std::nullopt);
  }
  if (call.flag("do_rotary")) {
    it.queries = rotated_from(call, it.queries, it.past_length);
    it.keys = rotated_from(call, it.keys, it.past_length);
  }
  if (has_past) {
    const Tensor& past = call.float_input(inputs.past).tensor;
    const auto half = [&](Index which) { return sliced(past, 0, which, 1).reshaped(part_of(past.shape(), 1)); };
    it.keys = after_past(half(0), it.past_length, it.keys);
    it.values = after_past(half(1), it.past_length, it.values);
  }
  const Value output = merged_result(call, attend_with_mask(call, it, inputs.mask, inputs.attention_bias), type);
  if (!call.wants(1)) return output;
  const Tensor present = stacked({Value(it.keys), Value(it.values)}, 0).tensor;
  return {output, Value(shares_buffer ? in_buffer(call, 1, present, call.tensor(inputs.past)) : present, type)};
}

Family attention_operators() { return kAttentionOperators; }

}  // namespace whydiff::exact::microsoft
