// GroupQueryAttention: causal attention over a cache that each sample fills to its own length.

#include <algorithm>

#include "exact/attend.h"
#include "exact/layout.h"
#include "exact/open.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/scalar.h"

namespace whydiff::exact::microsoft {
namespace {

enum Input : std::uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks,
};

/// Where each sample's tokens lie in the cache.
struct Lengths {
  /// The new tokens, with any padding after a first prompt.
  Index fresh;
  /// No sample has more tokens than this.
  Index longest;
  Shape past;
  Shape total;

  bool is_first_prompt() const { return fresh == longest; }
};

Lengths lengths_of(const Call& call) {
  const Shape& shape = call.shape_of_rank(kQuery, 3);
  Lengths it{shape[1], call.integer(kTotalLength), {}, call.list(kLastPositions)};
  require(std::ssize(it.total) == shape[0], "seqlens_k must have one number for each sample");
  require(it.longest >= it.fresh, "total_sequence_length must count the new tokens");
  const Index room = call.has(kPastKey) ? call.shape_of_rank(kPastKey, 4)[2] : 0;
  for (Index& total : it.total) {
    require(total >= 0 && total < it.longest, "seqlens_k must be less than total_sequence_length");
    ++total;
    it.past.push_back(it.is_first_prompt() ? 0 : total - it.fresh);
    if (it.past.back() < 0) throw Unsupported("padding is only specified for a first prompt");
    require(it.past.back() <= room, "seqlens_k counts more tokens than the past holds");
  }
  return it;
}

/// The queries, keys and values by head.
std::vector<Value> operands_of(const Call& call) {
  const Index heads = call.int_attribute("num_heads");
  const Index shared = call.int_attribute("kv_num_heads");
  require(shared > 0 && shared <= heads && heads <= call.shape(kQuery)[2], "the numbers of heads do not fit the query");
  const auto by_head = [&](Index position, Index count) {
    require(part_of(call.shape_of_rank(position, 3), 0, 2) == part_of(call.shape(kQuery), 0, 2),
            "each query needs one key and one value");
    return Value(split_heads(call.float_input(position).tensor, count));
  };
  if (call.has(kKey) || call.has(kValue))
    return {by_head(kQuery, heads), by_head(kKey, shared), by_head(kValue, shared)};
  return split_into(by_head(kQuery, heads + 2 * shared), 1, {heads, shared, shared});
}

Shape positions_of(const Call& call, const Lengths& lengths) {
  const Index count = std::ssize(lengths.past) * lengths.fresh;
  Shape counted(count);
  for (Index i = 0; i < count; ++i) counted[i] = lengths.past[i / lengths.fresh] + i % lengths.fresh;
  if (!call.has(kPositions) || count == 0) return counted;
  Shape given = call.list(kPositions);
  require(std::ssize(given) == count || (lengths.is_first_prompt() && !given.empty()), "each token needs a position");
  if (!lengths.is_first_prompt()) return given;
  for (Index& position : counted) position = wrapping_add(position, given[0]);
  if (std::ssize(given) != count || given == counted) return counted;
  const OpenPoint point{"the position_ids of a first prompt", {"counted on from the first one", "each one as given"}};
  return open_answer(call, point) == 0 ? counted : given;
}

/// A cache of `room` tokens: each sample's past, its new tokens, and zeros, whatever the past's buffer held there.
Tensor cache_of(const Call& call, Index past_input, const Tensor& fresh, const Lengths& lengths, Index room) {
  const Shape& shape = fresh.shape();
  const Index past_room = call.has(kPastKey) || call.has(kPastValue) ? call.shape_of_rank(kPastKey, 4)[2] : 0;
  const Reals past = call.has(kPastKey) ? call.reals(past_input, with_extent(shape, 2, past_room)) : Reals::zeros({0});
  const Reals added(fresh);
  Reals cache = Reals::zeros(with_extent(shape, 2, room));
  for (Index head = 0; head < shape[0] * shape[1]; ++head) {
    const auto kept = past.row(head, past_room * shape[3]).first(lengths.past[head / shape[1]] * shape[3]);
    const auto end = std::ranges::copy(kept, cache.row(head, room * shape[3]).begin()).out;
    std::ranges::copy(added.row(head, shape[2] * shape[3]), end);
  }
  return cache.tensor();
}

/// [batch, 1, count, 1], with 1 from each sample's length on.
Tensor beyond(const Shape& lengths, Index count) {
  Integers flags = Integers::uninitialized({std::ssize(lengths), 1, count, 1});
  for (Index i = 0; i < flags.size(); ++i) flags[i] = i % count >= lengths[i / count] ? 1 : 0;
  return flags.tensor();
}

Scoring scoring_of(const Call& call, const Lengths& lengths) {
  Scoring scoring{call.float_attribute("scale", 0), call.float_attribute("softcap", 0)};
  if (call.has(kBias)) {
    require(call.shape_of_rank(kBias, 4)[3] >= lengths.longest, "attention_bias must cover all keys");
    scoring.biases = {sliced(call.float_input(kBias).tensor, 3, 0, lengths.longest)};
  }
  const Index window = call.int_attribute("local_window_size", -1);
  if (window == 0) throw Unsupported("a local window of no keys is not specified");
  scoring.visible = [&lengths, window](Index sample, Index query) {
    const Index last = lengths.past[sample] + query + 1;
    return KeyRange{window > 0 ? last - window : 0, last};
  };
  if (call.has(kSinks) || call.int_attribute("smooth_softmax", 0) == 1)
    scoring.sinks = call.reals_or_zeros(kSinks, {call.int_attribute("num_heads")});
  return scoring;
}

/// The fourth output: the scores before the softmax, or after it.
Value scores_output(const Call& call, const Attended& attended, const Scoring& scoring) {
  const Index stage = call.int_attribute("qk_output", 0);
  require(stage == 1 || stage == 2, "output_qk needs qk_output to be 1 or 2");
  const Shape& shape = attended.weights.shape();
  if (stage == 2) {
    report_keyless(call, 3, broadcast_to(attended.keyless.tensor(), shape));
    return attended.weights.as(call.type(kQuery));
  }
  if (scoring.softcap > 0 || !scoring.biases.empty())
    throw Unsupported("the specification does not say whether output_qk is capped and biased");
  Integers hidden = Integers::uninitialized(shape);
  Reals scores = Reals::uninitialized(shape);
  for (Index i = 0; i < hidden.size(); ++i) {
    hidden[i] = attended.masked[i] == -kInf || attended.keyless[i / shape[3]] != 0 ? 1 : 0;
    scores[i] = hidden[i] != 0 ? 0 : attended.scaled[i];
  }
  report_undefined(call, 3, hidden.tensor(), "the score of a hidden key is undefined");
  return scores.as(call.type(kQuery));
}

Outputs group_query_attention(const Call& call) {
  call.choice("k_quant_type", {"NONE"});
  call.choice("v_quant_type", {"NONE"});
  const Lengths lengths = lengths_of(call);
  std::vector<Value> operands = operands_of(call);
  if (call.flag("do_rotary")) {
    const Shape positions = positions_of(call, lengths);
    const Reals cosines = rows_at(call.float_input(kCosines).tensor, positions);
    const Reals sines = rows_at(call.float_input(kSines).tensor, positions);
    for (const Input turned : {kQuery, kKey})
      operands[turned].tensor = rotated(operands[turned].tensor, cosines, sines, call.flag("rotary_interleaved"));
  }
  const Index room = std::max(lengths.longest, call.has(kPastKey) ? call.shape(kPastKey)[2] : 0);
  const Tensor keys = cache_of(call, kPastKey, operands[kKey].tensor, lengths, room);
  const Tensor values = cache_of(call, kPastValue, operands[kValue].tensor, lengths, room);
  for (const Index output : {1, 2}) {
    report_undefined(call, output, broadcast_to(beyond(lengths.total, room), (output == 1 ? keys : values).shape()),
                     "a cache's unused part is undefined");
  }

  const Scoring scoring = scoring_of(call, lengths);
  Attended attended = attend(operands[kQuery].tensor, sliced(keys, 2, 0, lengths.longest),
                             sliced(values, 2, 0, lengths.longest), scoring, call.sums());
  const Integers padding(broadcast_to(beyond(lengths.total, lengths.fresh), attended.keyless.shape()));
  for (Index i = 0; i < padding.size(); ++i) attended.keyless[i] |= padding[i];
  const DType type = call.type(kQuery);
  Values outputs{merged_result(call, attended, type), Value(keys, type), Value(values, type)};
  if (call.wants(3)) outputs.emplace_back(scores_output(call, attended, scoring));
  return outputs;
}

double head_or_cached_keys(const terms::Use& use) {
  const bool has_total = use.inputs.size() > kTotalLength && use.inputs[kTotalLength].size() == 1 &&
                         use.inputs[kTotalLength].data() != nullptr;
  const double keys = has_total ? use.inputs[kTotalLength].at(0) : extent(use, kQuery, 1) + extent(use, kPastKey, 2);
  return std::max(extent(use, kQuery, 2) / count_in(use, "num_heads"), keys);
}

constexpr Operator kGroupedAttentionOperators[] = {
    {"GroupQueryAttention",
     group_query_attention,
     {.kind = Kind::product,
      .properties = kApproximated | kDiscardsNan,
      .factors = {kQuery, kKey, kValue, kPastKey, kPastValue},
      .terms = head_or_cached_keys},
     14,
     "local_window_size:count do_rotary:flag rotary_interleaved:flag smooth_softmax:flag scale:real softcap:real "
     "num_heads kv_num_heads qk_output k_quant_type v_quant_type kv_cache_bit_width"},
};

}  // namespace

Family grouped_attention_operators() { return kGroupedAttentionOperators; }

}  // namespace whydiff::exact::microsoft
