#include <algorithm>
#include <cmath>
#include <tuple>

#include "exact/elementwise.h"
#include "exact/product.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// An input as [batch, heads, sequence, size], which it may already be, or else [batch, sequence, heads * size].
Value by_head(const Call& call, Index position, const std::string& heads_attribute) {
  const Value& x = call.float_input(position);
  if (call.rank(position) == 4) return x;
  const Shape& shape = call.shape_of_rank(position, 3);
  const Index heads = call.int_attribute(heads_attribute);
  if (heads < 1 || heads > shape[2] || shape[2] % heads != 0)
    throw Error("{} must divide {}", heads_attribute, shape[2]);
  return {permuted(x.tensor.reshaped({shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3}), x.type};
}

/// A result by head, in the form that the first input has.
Value like_first_input(const Call& call, const Tensor& y) {
  if (call.rank(0) == 4) return {y, call.type(0)};
  const Shape& shape = y.shape();
  return {permuted(y, {0, 2, 1, 3}).reshaped({shape[0], shape[2], shape[1] * shape[3]}), call.type(0)};
}

/// Repeats each head of the keys or values for the consecutive query heads that share it.
Tensor for_each_query_head(const Tensor& x, Index query_heads) {
  const Index heads = x.shape()[1];
  require(heads > 0 && query_heads % heads == 0, "the query heads must be a multiple of the key and value heads");
  Shape sources = first_numbers(query_heads);
  for (Index& head : sources) head /= query_heads / heads;
  return taken(x, 1, sources);
}

/// attn_mask as numbers to add to the scores.
Reals mask_bias(const Call& call, const Shape& scores) {
  const Reals given(call.tensor(3));
  Tensor bias = given.tensor();
  if (call.type(3) == DType::boolean) bias = mapped(given, [](double kept) { return kept != 0 ? 0 : -kInf; }).tensor();
  const Index length = call.shape_of_rank_at_least(3, 1).back();
  if (length < scores.back() && call.opset() >= 24) {
    if (length == 1)
      throw Unsupported("the specification does not say whether a mask of length 1 is padded or broadcast");
    Shape sources = first_numbers(length);
    sources.resize(scores.back(), -1);
    const Tensor masked = Tensor::from_doubles(DType::f64, {}, std::vector{-kInf});
    bias = taken(bias, call.rank(3) - 1, sources, &masked);
  }
  return Reals(broadcast_to(bias, scores));
}

Reals masked(const Call& call, const Reals& scores, Index past_length) {
  const Shape& shape = scores.shape();
  Reals y = Reals::copy_of(scores.tensor());
  if (call.has(3)) y = combined<double>(y.tensor(), mask_bias(call, shape).tensor(), std::plus());
  if (call.has(6)) call.require_shape(6, {shape[0]});
  const Shape lengths = call.has(6) ? call.list(6) : Shape(shape[0], shape[3]);
  const bool causal = call.flag("is_causal");
  if (causal && call.has(6) && lengths != Shape(shape[0], shape[2])) {
    throw Unsupported("the specification does not say where the diagonal lies in an external cache");
  }
  for (Index row = 0; row * shape[3] < y.size(); ++row) {
    Index visible = std::max<Index>(lengths[row / (shape[1] * shape[2])], 0);
    if (causal) visible = std::min(visible, past_length + row % shape[2] + 1);
    for (Index key = visible; key < shape[3]; ++key) y[row * shape[3] + key] -= kInf;
  }
  return y;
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
  const Shape& shape = queries.shape();
  require(
      keys.tensor.shape()[0] == shape[0] && part_of(keys.tensor.shape(), 0, 3) == part_of(values.tensor.shape(), 0, 3),
      "the queries, keys and values do not match");

  const double scale =
      call.has_attribute("scale") ? call.float_attribute("scale", 0) : 1 / std::sqrt(static_cast<double>(shape[3]));
  if (scale <= 0) throw Unsupported("Attention with a scale that is not positive is undefined");
  const Reals products(matrix_product(queries, permuted(for_each_query_head(keys.tensor, shape[1]), {0, 1, 3, 2}),
                                      DType::f64, multiplier(call.sums())));
  const Reals scaled = mapped(products, [=](double x) { return x * scale; });
  const double cap = call.float_attribute("softcap", 0);
  const Reals capped = cap > 0 ? mapped(scaled, [=](double x) { return cap * std::tanh(x / cap); }) : scaled;
  const Reals biased = masked(call, capped, past_length);
  Reals weights = Reals::copy_of(biased.tensor());
  const Index length = weights.shape().back();
  for (Index row = 0; row * length < weights.size(); ++row) {
    if (maximum_of(weights.row(row, length)) == -kInf) throw Unsupported("attending to no key at all is undefined");
    softmax_in_place(weights.row(row, length), call.sums());
  }
  const Tensor y = matrix_product(weights.tensor(), for_each_query_head(values.tensor, shape[1]), DType::f64,
                                  multiplier(call.sums()));

  const std::vector stages{scaled, capped, biased, weights};
  const Index stage = call.int_attribute("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    throw Unsupported(fmt::format("qk_matmul_output_mode={} is not implemented", stage));
  return {like_first_input(call, y), keys, values, stages[stage].as(call.type(0))};
}

/// RotaryEmbedding's cosines or sines, as [batch, sequence, pairs].
Reals rotation_table(const Call& call, Index position, const Shape& shape) {
  if (!call.has(3)) return call.reals(position, shape);
  const Index rows = call.shape_of_rank(position, 2)[0];
  call.require_shape(position, {rows, shape[2]});
  call.require_shape(3, {shape[0], shape[1]});
  const Shape places = call.list(3);
  for (const Index place : places) require(place >= 0 && place < rows, "a position is outside the cache");
  return Reals(taken(call.float_input(position).tensor, 0, places));
}

Outputs rotary_embedding(const Call& call) {
  Reals y = Reals::copy_of(by_head(call, 0, "num_heads").tensor);
  const Shape& shape = y.shape();
  const Index given = call.int_attribute("rotary_embedding_dim", 0);
  const Index rotated = given == 0 ? shape[3] : given;
  require(rotated > 0 && rotated <= shape[3] && rotated % 2 == 0, "it must rotate an even part of each head");
  const Index pairs = rotated / 2;
  const Reals cosines = rotation_table(call, 1, {shape[0], shape[2], pairs});
  const Reals sines = rotation_table(call, 2, {shape[0], shape[2], pairs});
  const bool interleaved = call.flag("interleaved");
  for (Index row = 0; row * shape[3] < y.size(); ++row) {
    const auto head = y.row(row, shape[3]);
    const Index token = row / (shape[1] * shape[2]) * shape[2] + row % shape[2];
    for (Index pair = 0; pair < pairs; ++pair) {
      double& real = head[interleaved ? 2 * pair : pair];
      double& imaginary = head[interleaved ? 2 * pair + 1 : pairs + pair];
      const double cosine = cosines[token * pairs + pair];
      const double sine = sines[token * pairs + pair];
      std::tie(real, imaginary) = std::pair(cosine * real - sine * imaginary, sine * real + cosine * imaginary);
    }
  }
  return like_first_input(call, y.tensor());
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

constexpr Operator kOperators[] = {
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

Family attention_operators() { return kOperators; }

}  // namespace whydiff::exact
