// Normalizations with the sums before them fused in.

#include <algorithm>
#include <cmath>

#include "exact/elementwise.h"
#include "exact/open.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/summation.h"

namespace whydiff::exact::microsoft {
namespace {

constexpr float kBertEpsilon = 1e-12F;
constexpr float kUsualEpsilon = 1e-5F;

/// The mean of each run of the axes from `axis` on, and one over its deviation. Uncentred, the mean counts as 0.
std::pair<Value, Value> statistics_of(const Call& call, const Value& x, Index axis, double epsilon, bool is_centred) {
  const Reals rows(x.tensor);
  const Shape shape = followed_by(part_of(rows.shape(), 0, axis), Shape(rows.shape().size() - axis, 1));
  const Index length = count_of(rows.shape(), axis);
  Reals means = Reals::zeros(shape);
  Reals inverses = Reals::uninitialized(shape);
  for (Index i = 0; i < means.size(); ++i) {
    const auto row = rows.row(i, length);
    if (is_centred) means[i] = sum_of(row, call.sums()) / length;
    const double squares = sum_of(row, call.sums(), [&](double value) { return std::pow(value - means[i], 2); });
    inverses[i] = 1 / std::sqrt(squares / length + epsilon);
  }
  return {means.as(DType::f32), inverses.as(DType::f32)};
}

Outputs simplified_layer_normalization(const Call& call) {
  const Value y = standard(call, "RMSNormalization", {call.input(0), call.input(1)}, call.node().attributes);
  if (!call.wants(1)) return y;
  const double epsilon = call.float_attribute("epsilon", kUsualEpsilon);
  return {y, statistics_of(call, call.input(0), call.axis(-1), epsilon, false).second};
}

/// The skip may be left out, so that a kernel that drops it can be recognised.
Outputs skip_normalization(const Call& call, bool is_centred) {
  const Shape& shape = call.shape_of_rank_at_least(0, 1);
  Value sum = call.float_input(0);
  if (call.has(1)) sum = sum_of(sum, Value(broadcast_to(call.float_input(1).tensor, shape)));
  sum = plus_bias(call, sum, is_centred ? 4 : 3);
  const double epsilon = call.float_attribute("epsilon", kBertEpsilon);
  call.require_shape(2, {shape.back()});
  const Value normal = standard(call, is_centred ? "LayerNormalization" : "RMSNormalization", {sum, call.input(2)},
                                {{"epsilon", epsilon}});
  Values outputs{is_centred ? plus_bias(call, normal, 3) : normal, std::nullopt, std::nullopt, sum};
  if (call.wants(1) || call.wants(2)) {
    const auto [means, inverses] = statistics_of(call, sum, call.rank(0) - 1, epsilon, is_centred);
    if (is_centred) outputs[1] = means;
    outputs[2] = inverses;
  }
  return outputs;
}

Value embedded(const Call& call, Index table, const Tensor& ids) {
  const Integers rows(ids);
  const Shape& shape = call.shape_of_rank(table, 2);
  require(std::ranges::all_of(rows, [&](Index row) { return row >= 0 && row < shape[0]; }),
          "an id is outside its embedding");
  const Tensor vectors = taken(call.float_input(table).tensor, 0, rows.row(0, rows.size()));
  return {vectors.reshaped(followed_by(ids.shape(), {shape[1]})), call.type(table)};
}

/// The number of words in each sample.
Value mask_index_of(const Call& call) {
  const Shape& shape = call.shape(0);
  Integers counts = Integers::zeros({shape[0]});
  if (!call.has(7)) {
    report_undefined(call, 1, mapped(Reals(counts.tensor()), [](double) { return 1.0; }).tensor(),
                     "the mask index is undefined without a mask");
    return counts.as(DType::i32);
  }
  call.require_shape(7, shape);
  const Integers mask = call.integers(7);
  Integers first_zeros = Integers::zeros({shape[0]});
  for (Index sample = 0; sample < shape[0]; ++sample) {
    const auto row = mask.row(sample, shape[1]);
    counts[sample] = shape[1] - std::ranges::count(row, 0);
    first_zeros[sample] = std::ranges::find(row, 0) - row.begin();
  }
  const OpenPoint point{"the mask index of a mask with a 1 after a 0", {"the number of ones", "the first zero"}};
  const bool agree = std::ranges::equal(counts, first_zeros);
  return (agree || open_answer(call, point) == 0 ? counts : first_zeros).as(DType::i32);
}

Outputs embed_layer_normalization(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 2);
  const auto ids = [&](Index position) { return broadcast_to(call.integers(position).tensor(), shape); };
  const Tensor positions =
      call.has(8) ? ids(8) : Tensor::from_integers(DType::i64, {shape[1]}, first_numbers(shape[1]));
  Value sum = sum_of(embedded(call, 2, ids(0)), embedded(call, 3, positions));
  if (call.has(1) && call.has(4)) sum = sum_of(sum, embedded(call, 4, ids(1)));
  call.require_shape(5, {call.shape(2)[1]});
  const Value normal = standard(call, "LayerNormalization", {sum, call.input(5)},
                                {{"epsilon", call.float_attribute("epsilon", kBertEpsilon)}});
  return Values{plus_bias(call, normal, 6), call.wants(1) ? std::optional(mask_index_of(call)) : std::nullopt, sum};
}

Value normalized_in_groups(const Call& call, const Value& x) {
  const bool is_last = call.flag("channels_last", true);
  const Value channels_first(is_last ? with_axis_moved(x.tensor, 3, 1) : x.tensor, x.type);
  Value y = standard(
      call, "GroupNormalization", {channels_first, call.input(1), call.input(2)},
      {{"num_groups", call.int_attribute("groups")}, {"epsilon", call.float_attribute("epsilon", kUsualEpsilon)}});
  const Index activation = call.int_attribute("activation");
  require(activation == 0 || activation == 1, "activation must be 0 or 1");
  if (activation == 1) y = standard(call, "Swish", {y});
  return {is_last ? with_axis_moved(y.tensor, 1, 3) : y.tensor, x.type};
}

Outputs group_norm(const Call& call) {
  call.shape_of_rank(0, 4);
  return normalized_in_groups(call, call.float_input(0));
}

Outputs skip_group_norm(const Call& call) {
  if (!call.flag("channels_last", true)) throw Unsupported("SkipGroupNorm's skip is only specified with channels last");
  const Shape& shape = call.shape_of_rank(0, 4);
  Tensor skip = call.float_input(3).tensor;
  if (call.rank(3) == 2) skip = skip.reshaped({skip.shape()[0], 1, 1, skip.shape()[1]});
  const Value sum = plus_bias(call, sum_of(call.float_input(0), Value(broadcast_to(skip, shape))), 4);
  return {normalized_in_groups(call, sum), sum};
}

Outputs bias_softmax(const Call& call) {
  const Index length = count_of(call.shape(0), call.axis(1));
  Reals y = Reals::copy_of(call.float_input(0).tensor);
  if (y.size() == 0) return y.as(call.type(0));
  const Reals bias = call.reals(1);
  require(bias.size() > 0 && bias.size() % length == 0 && y.size() % bias.size() == 0, "the bias does not broadcast");
  const bool is_inner = call.int_attribute("is_inner_broadcast") != 0;
  const Index repeats = y.size() / bias.size();
  for (Index i = 0; i < y.size(); ++i)
    y[i] += bias[is_inner ? i / length / repeats * length + i % length : i % bias.size()];
  const Value rows(y.tensor().reshaped({y.size() / length, length}));
  return Value(standard(call, "Softmax", {rows}).tensor.reshaped(y.shape()), call.type(0));
}

double values_in_group(const terms::Use& use) {
  return extent(use, 0, 1) * extent(use, 0, 2) * extent(use, 0, 3) / count_in(use, "groups");
}

double softmax_length(const terms::Use& use) {
  Node flattening = use.node;
  flattening.attributes.try_emplace("axis", Index{1});
  return terms::from_axis({flattening, use.inputs, use.output, use.opset});
}

void with_swish(const Node& node, Description& description) {
  if (node.get<Index>("activation", 0) != 0) description.properties |= kAbsoluteError;
}

constexpr Description kSkipNorm{.kind = Kind::normalization, .properties = kCancels, .terms = terms::last_axis};
constexpr Description kGroupNorm{.kind = Kind::normalization,
                                 .properties = kCancels,
                                 .own_types = {1, 2},
                                 .terms = values_in_group,
                                 .amend = with_swish};
constexpr std::string_view kGroupAttributes = "activation:flag epsilon:real channels_last:flag groups";

constexpr Operator kNormalizationOperators[] = {
    {"BiasSoftmax",
     bias_softmax,
     {.kind = Kind::normalization, .properties = kApproximated, .terms = softmax_length},
     2,
     "is_inner_broadcast:flag axis:axis"},
    {"EmbedLayerNormalization",
     embed_layer_normalization,
     {.kind = Kind::normalization,
      .properties = kCancels | kDiscardsNan,
      .terms = [](const terms::Use& use) { return extent(use, 2, 1); }},
     9,
     "epsilon:real mask_index_type"},
    {"GroupNorm", group_norm, kGroupNorm, 3, kGroupAttributes},
    {"SkipGroupNorm", skip_group_norm, kGroupNorm, 5, kGroupAttributes},
    {"SkipLayerNormalization", [](const Call& call) { return skip_normalization(call, true); }, kSkipNorm, 5,
     "epsilon:real"},
    {"SkipSimplifiedLayerNormalization", [](const Call& call) { return skip_normalization(call, false); }, kSkipNorm, 4,
     "epsilon:real"},
};

constexpr Operator kMisplaced[] = {
    {"SimplifiedLayerNormalization",
     simplified_layer_normalization,
     {.kind = Kind::normalization, .terms = terms::from_axis},
     2,
     "epsilon:real axis:axis stash_type"},
};

}  // namespace

Family normalization_operators() { return kNormalizationOperators; }
Family misplaced_operators() { return kMisplaced; }

}  // namespace whydiff::exact::microsoft
