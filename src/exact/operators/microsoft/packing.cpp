// A batch without its padding: the real tokens of all samples, one after another.

#include <algorithm>

#include "exact/attend.h"
#include "exact/layout.h"
#include "exact/operators/microsoft/attention.h"
#include "exact/operators/microsoft/float_families.h"

namespace whydiff::exact::microsoft {
namespace {

Value as_i32(const Shape& shape, const Shape& numbers) {
  return Value(Tensor::from_integers(DType::i32, shape, numbers));
}

Outputs remove_padding(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 3);
  call.require_shape(1, {shape[0]});
  const Shape lengths = call.list(1);
  Shape starts{0};
  Index longest = 0;
  for (const Index length : lengths) {
    require(length >= 0 && length <= shape[1], "a sample has more tokens than the sequence");
    starts.push_back(starts.back() + length);
    longest = std::max(longest, length);
  }
  Shape places = first_numbers(shape[0] * shape[1]);
  std::ranges::stable_partition(places, [&](Index place) { return place % shape[1] < lengths[place / shape[1]]; });
  const Tensor tokens = call.tensor(0).reshaped({shape[0] * shape[1], shape[2]});
  return {Value(taken(tokens, 0, part_of(places, 0, starts.back())), call.type(0)),
          as_i32({shape[0], shape[1]}, places), as_i32({shape[0] + 1}, starts), as_i32({1}, {longest})};
}

Outputs restore_padding(const Call& call) {
  const Shape& packed = call.shape_of_rank(0, 2);
  const Shape& padded = call.shape_of_rank(1, 2);
  const Shape places = call.list(1);
  require(packed[0] <= std::ssize(places), "each token needs an offset");
  Shape sources(places.size(), -1);
  for (Index token = 0; token < packed[0]; ++token) {
    require(places[token] >= 0 && places[token] < std::ssize(places), "an offset is outside the batch");
    sources[places[token]] = token;
  }
  return Value(taken(call.tensor(0), 0, sources).reshaped({padded[0], padded[1], packed[1]}), call.type(0));
}

/// The operands are [tokens, width]. The input at `starts` says where each sample begins, and the next is a bias.
Value attend_within_samples(const Call& call, const std::array<Tensor, 3>& operands, Index starts) {
  const Shape bounds = call.list(starts);
  require(bounds.size() > 1 && bounds[0] == 0 && std::ranges::is_sorted(bounds) &&
              std::ranges::all_of(operands, [&](const Tensor& x) { return x.shape()[0] == bounds.back(); }),
          "the cumulative lengths must count the tokens");
  std::vector<Value> results;
  std::vector<Value> keyless;
  for (Index sample = 0; sample + 1 < std::ssize(bounds); ++sample) {
    const Index length = bounds[sample + 1] - bounds[sample];
    const auto by_head = [&](const Tensor& x) {
      return split_heads(sliced(x, 0, bounds[sample], length).reshaped({1, length, x.shape()[1]}),
                         call.int_attribute("num_heads"));
    };
    Scoring scoring{call.float_attribute("scale", 0)};
    if (call.has(starts + 1)) {
      const Shape& shape = call.shape_of_rank(starts + 1, 4);
      require((shape[0] == 1 || shape[0] == std::ssize(bounds) - 1) && std::min(shape[2], shape[3]) >= length,
              "attention_bias does not cover the batch");
      const Tensor own = sliced(call.float_input(starts + 1).tensor, 0, sample % shape[0], 1);
      scoring.biases = {sliced(sliced(own, 2, 0, length), 3, 0, length)};
    }
    const Attended it = attend(by_head(operands[0]), by_head(operands[1]), by_head(operands[2]), scoring, call.sums());
    results.emplace_back(merged_heads(it.result));
    keyless.emplace_back(merged_heads(broadcast_to(it.keyless.tensor(), it.result.shape())));
  }
  const Shape& shape = operands[2].shape();
  report_keyless(call, 0, concatenated(keyless, 1).tensor.reshaped(shape));
  return {concatenated(results, 1).tensor.reshaped(shape), call.type(0)};
}

Outputs packed_attention(const Call& call) {
  call.shape_of_rank(0, 2);
  call.shape_of_rank(1, 2);
  const Value projected = plus_bias(call, standard(call, "MatMul", {call.float_input(0), call.float_input(1)}), 2);
  return attend_within_samples(call, queries_keys_values(call, projected.tensor), 4);
}

Outputs packed_multi_head_attention(const Call& call) {
  std::vector<Value> parts;
  for (const Index part : {0, 1, 2}) {
    if (call.has(1)) {
      call.shape_of_rank(part, 2);
      parts.push_back(call.float_input(part));
    } else {
      const Shape& shape = call.shape_of_rank(0, 4);
      require(shape[2] == 3, "the packed input has the wrong shape");
      parts.emplace_back(sliced(call.float_input(0).tensor, 2, part, 1).reshaped({shape[0], shape[1] * shape[3]}));
    }
  }
  const Shape widths{parts[0].tensor.shape()[1], parts[1].tensor.shape()[1], parts[2].tensor.shape()[1]};
  parts = split_into(plus_bias(call, concatenated(parts, 1), 3), 1, widths);
  return attend_within_samples(call, {parts[0].tensor, parts[1].tensor, parts[2].tensor}, 5);
}

constexpr Operator kPackingOperators[] = {
    {"PackedAttention",
     packed_attention,
     {.kind = Kind::product,
      .properties = kApproximated,
      .factors = {0, 1},
      .terms = [](const terms::Use& use) { return std::max(extent(use, 0, 1), extent(use, 3, 1)); },
      .channels = terms::matrix_channels},
     6,
     "scale:real num_heads qkv_hidden_sizes"},
    {"PackedMultiHeadAttention",
     packed_multi_head_attention,
     {.kind = Kind::product,
      .properties = kApproximated,
      .factors = {0, 1, 2},
      .terms = [](const terms::Use& use) { return std::max(extent(use, 0, -1), extent(use, 4, 1)); }},
     7,
     "scale:real mask_filter_value num_heads"},
    {"RemovePadding", remove_padding, {Kind::move, kDiscardsNan}, 2},
    {"RestorePadding", restore_padding, {Kind::move}, 2},
};

}  // namespace

Family packing_operators() { return kPackingOperators; }

}  // namespace whydiff::exact::microsoft
