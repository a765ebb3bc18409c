#include <algorithm>
#include <cmath>

#include "exact/attend.h"
#include "exact/layout.h"
#include "exact/product.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// An input as [batch, heads, sequence, size], which it may already be, or else [batch, sequence, heads * size].
Value by_head(const Call& call, Index position, const std::string& heads_attribute) {
  const Value& x = call.float_input(position);
  if (call.rank(position) == 4) return x;
  call.shape_of_rank(position, 3);
  return {split_heads(x.tensor, call.int_attribute(heads_attribute)), x.type};
}

/// A result by head, in the form that the first input has.
Value like_first_input(const Call& call, const Tensor& y) {
  return {call.rank(0) == 4 ? y : merged_heads(y), call.type(0)};
}

/// attn_mask as numbers to add to the scores.
Tensor mask_bias(const Call& call, Index key_count) {
  const Reals given(call.tensor(3));
  Tensor bias = given.tensor();
  if (call.type(3) == DType::boolean) bias = mapped(given, [](double kept) { return kept != 0 ? 0 : -kInf; }).tensor();
  const Index length = call.shape_of_rank_at_least(3, 1).back();
  if (length < key_count && call.opset() >= 24) {
    if (length == 1)
      throw Unsupported("the specification does not say whether a mask of length 1 is padded or broadcast");
    Shape sources = first_numbers(length);
    sources.resize(key_count, -1);
    const Tensor masked = Tensor::from_doubles(DType::f64, {}, std::vector{-kInf});
    bias = taken(bias, call.rank(3) - 1, sources, &masked);
  }
  return bias;
}

Scoring scoring_of(const Call& call, const Shape& queries, Index key_count, Index past_length) {
  Scoring scoring{call.float_attribute("scale", 0), call.float_attribute("softcap", 0)};
  if (call.has_attribute("scale") && scoring.scale <= 0)
    throw Unsupported("Attention with a scale that is not positive is undefined");
  if (call.has(3)) scoring.biases = {mask_bias(call, key_count)};
  if (call.has(6)) call.require_shape(6, {queries[0]});
  const Shape lengths = call.has(6) ? call.list(6) : Shape(queries[0], key_count);
  const bool causal = call.flag("is_causal");
  if (causal && call.has(6) && lengths != Shape(queries[0], queries[2])) {
    throw Unsupported("the specification does not say where the diagonal lies in an external cache");
  }
  scoring.visible = [=](Index sample, Index query) {
    return KeyRange{0, causal ? std::min(lengths[sample], past_length + query + 1) : lengths[sample]};
  };
  return scoring;
}

Outputs attention(const Call& call) {
  const Tensor queries = by_head(call, 0, "q_num_heads").tensor;
  Value keys = by_head(call, 1, "kv_num_heads");
  Value values = by_head(call, 2, "kv_num_heads");
  Index past_length = 0;
  if (call.has(4) || call.has(5)) {
    past_length = call.shape_of_rank(4, 4)[2];
    call.shape_of_rank(5, 4);
    keys = concatenated({call.input(4), keys}, 2);
    values = concatenated({call.input(5), values}, 2);
  }
  const Scoring scoring = scoring_of(call, queries.shape(), keys.tensor.shape()[2], past_length);
  const Attended it = attend(queries, keys.tensor, values.tensor, scoring, call.sums());

  const std::vector stages{it.scaled, it.capped, it.masked, it.weights};
  const Index stage = call.int_attribute("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    throw Unsupported(fmt::format("qk_matmul_output_mode={} is not implemented", stage));
  if (std::ranges::count(it.keyless, 1) > 0) {
    const Tensor flags = broadcast_to(it.keyless.tensor(), it.result.shape());
    report_keyless(call, 0, like_first_input(call, flags).tensor);
    if (stage == std::ssize(stages) - 1) report_keyless(call, 3, broadcast_to(it.keyless.tensor(), it.weights.shape()));
  }
  return {like_first_input(call, it.result), keys, values, stages[stage].as(call.type(0))};
}

/// RotaryEmbedding's cosines or sines for each token. `shape` is [batch, sequence, pairs].
Reals rotation_table(const Call& call, Index position, const Shape& shape) {
  if (!call.has(3)) return call.reals(position, shape);
  call.require_shape(position, {call.shape_of_rank(position, 2)[0], shape[2]});
  call.require_shape(3, {shape[0], shape[1]});
  return rows_at(call.float_input(position).tensor, call.list(3));
}

Outputs rotary_embedding(const Call& call) {
  const Tensor x = by_head(call, 0, "num_heads").tensor;
  const Shape& shape = x.shape();
  const Index given = call.int_attribute("rotary_embedding_dim", 0);
  const Index width = given == 0 ? shape[3] : given;
  require(width > 0 && width <= shape[3] && width % 2 == 0, "it must rotate an even part of each head");
  const Shape angles{shape[0], shape[2], width / 2};
  return like_first_input(
      call, rotated(x, rotation_table(call, 1, angles), rotation_table(call, 2, angles), call.flag("interleaved")));
}

/// A gate of LinearAttention, given for each token, as [batch, heads, sequence, size].
Reals gate_by_head(const Call& call, Index position, const Shape& shape) {
  const Index width = call.shape_of_rank(position, 3)[2];
  const Index heads = width == 1 ? 1 : shape[1];
  const Tensor gate =
      call.reals(position, {shape[0], shape[2], width}).tensor().reshaped({shape[0], shape[2], heads, width / heads});
  return Reals(broadcast_to(permuted(gate, {0, 2, 1, 3}), shape));
}

/// Writes vectorᵀ · matrix.
void read_state(std::span<const double> vector, std::span<const double> matrix, std::span<double> result,
                const Sums& sums) {
  if (!is_exact(sums)) {
    multiply({vector, 1, std::ssize(vector)}, {matrix, std::ssize(vector), std::ssize(result)}, result.data(),
             std::ssize(result), sums);
    return;
  }
  std::ranges::fill(result, 0);
  for (std::size_t i = 0; i < matrix.size(); ++i) result[i % result.size()] += vector[i / result.size()] * matrix[i];
}

Outputs linear_attention(const Call& call) {
  for (const Index position : {0, 1, 2}) call.shape_of_rank(position, 3);
  const Reals queries(by_head(call, 0, "q_num_heads").tensor);
  const Reals keys(by_head(call, 1, "kv_num_heads").tensor);
  const Reals values(by_head(call, 2, "kv_num_heads").tensor);
  const Shape& shape = keys.shape();
  const Index sharing = queries.shape()[1] / shape[1];
  const Index key_size = shape[3];
  const Index value_size = values.shape()[3];
  require(queries.shape() == with_extent(shape, 1, sharing * shape[1]) &&
              values.shape() == with_extent(shape, 3, value_size),
          "the queries, keys and values do not match");
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool delta = rule.ends_with("delta");
  const Reals decay = rule.starts_with("gated") ? gate_by_head(call, 4, shape) : Reals::zeros(shape);
  const Reals rates = delta ? gate_by_head(call, 5, with_extent(shape, 3, 1)) : Reals::zeros({0});
  const double given_scale = call.float_attribute("scale", 0);
  const double scale = given_scale != 0 ? given_scale : 1 / std::sqrt(static_cast<double>(key_size));

  Reals states = Reals::copy_of(call.reals_or_zeros(3, {shape[0], shape[1], key_size, value_size}).tensor());
  Reals y = Reals::uninitialized(with_extent(queries.shape(), 3, value_size));
  std::vector<double> recalled(value_size);
  for (Index step = 0; step < count_of(shape, 0, 3); ++step) {
    const Index head = step / shape[2];
    const auto state = states.row(head, key_size * value_size);
    const auto key = keys.row(step, key_size);
    for (Index i = 0; i < key_size; ++i) {
      const double retained = std::exp(decay[step * key_size + i]);
      for (double& element : state.subspan(i * value_size, value_size)) element *= retained;
    }
    if (delta) read_state(key, state, recalled, call.sums());
    for (Index j = 0; j < value_size; ++j) {
      const double update = (values[step * value_size + j] - recalled[j]) * (delta ? rates[step] : 1);
      for (Index i = 0; i < key_size; ++i) state[i * value_size + j] += key[i] * update;
    }
    for (Index query_head = head * sharing; query_head < (head + 1) * sharing; ++query_head) {
      const Index row = query_head * shape[2] + step % shape[2];
      read_state(queries.row(row, key_size), state, y.row(row, value_size), call.sums());
    }
  }
  for (double& element : y) element *= scale;
  return {like_first_input(call, y.tensor()), states.as(call.type(call.has(3) ? 3 : 0))};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention",
     attention,
     {.kind = Kind::product, .properties = kApproximated, .factors = {0, 1, 2, 4, 5}, .terms = terms::heads_or_keys},
     7,
     "is_causal:flag scale:real softcap:real kv_num_heads q_num_heads qk_matmul_output_mode softmax_precision"},
    {"LinearAttention",
     linear_attention,
     {.kind = Kind::product, .factors = {0, 1, 2, 3}, .terms = terms::heads_or_keys},
     6,
     "chunk_size kv_num_heads q_num_heads scale update_rule"},
    {"RotaryEmbedding",
     rotary_embedding,
     {Kind::reduction, kCancels},
     4,
     "interleaved:flag num_heads rotary_embedding_dim"},
};

}  // namespace

Family attention_operators() { return kAttentionOperators; }

}  // namespace whydiff::exact
