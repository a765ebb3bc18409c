// Whole layers with quantized weights, in terms of their float twins.

#include <algorithm>

#include "exact/layout.h"
#include "exact/operators/microsoft/attention.h"
#include "exact/operators/microsoft/bit_fields.h"
#include "exact/operators/microsoft/experts.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/operators/microsoft/quantized_families.h"
#include "exact/quantized.h"

namespace whydiff::exact::microsoft {
namespace {

Value on_own_grid(const Call& call, const Tensor& values) {
  const DynamicGrid grid = dynamically_quantized(call, Reals(values));
  return dequantized(grid.levels, grid.scale, grid.zero).as(call.type(0));
}

/// One direction's weights, which come as [directions, inputs, gates], in the form that LSTM takes.
Value lstm_weights(const Call& call, Index position, Index scale, Index direction) {
  const Shape& shape = call.shape_of_rank(position, 3);
  const auto parameter = [&](Index input) {
    if (call.rank(input) != 1) call.require_shape(input, {shape[0], shape[2]});
    if (call.rank(input) == 1) call.require_shape(input, {shape[0]});
    return sliced(call.tensor(input), 0, direction, 1);
  };
  const Reals weights =
      dequantized(sliced(call.tensor(position), 0, direction, 1), parameter(scale), parameter(scale + 1));
  return {permuted(weights.tensor(), {0, 2, 1}), call.type(0)};
}

/// The state is quantized anew before each step, so LSTM runs one step at a time.
Outputs dynamic_quantize_lstm(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 3);
  if (shape[1] != 1)
    throw Unsupported("which samples of a batch share a scale in DynamicQuantizeLSTM is not specified");
  const Index length = call.has(4) ? call.integer(4) : shape[0];
  if (length <= 0 || length > shape[0]) throw Unsupported("the sequence is empty or longer than its tensor");
  const std::string_view way = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const Index directions = way == "bidirectional" ? 2 : 1;
  if (directions > 1 && call.has_attribute("activations"))
    throw Unsupported("DynamicQuantizeLSTM in both directions with its own activations is not implemented");
  const Index size = call.shape_of_rank(2, 3)[1];
  require(call.shape_of_rank(1, 3)[0] == directions && call.shape(2)[0] == directions,
          "W and R must have weights for each direction");
  const DType type = call.type(0);
  const Value x = on_own_grid(call, sliced(call.float_input(0).tensor, 0, 0, length));
  const Node step{.op_type = "LSTM",
                  .outputs = {"Y", "Y_h", "Y_c"},
                  .attributes = attributes_among(call, {"activation_alpha", "activation_beta", "activations", "clip",
                                                        "hidden_size", "input_forget"})};
  std::vector<Value> histories;
  std::vector<Value> hidden;
  std::vector<Value> memory;
  for (Index direction = 0; direction < directions; ++direction) {
    const auto own = [&](Index position, const Shape& whole) {
      return Value(sliced(call.reals_or_zeros(position, whole).tensor(), 0, direction, 1), type);
    };
    const Value weights = lstm_weights(call, 1, 8, direction);
    const Value recurrence = lstm_weights(call, 2, 10, direction);
    const Value bias = own(3, {directions, 8 * size});
    const Value peepholes = own(7, {directions, 3 * size});
    Value& h = hidden.emplace_back(own(5, {directions, 1, size}));
    Value& c = memory.emplace_back(own(6, {directions, 1, size}));
    std::vector<Value> history(shape[0], Reals::zeros({1, 1, size}).as(type));
    for (Index count = 0; count < length; ++count) {
      const Index time = direction == 1 || way == "reverse" ? length - 1 - count : count;
      const Values states = run_part(call, step,
                                     {Value(sliced(x.tensor, 0, time, 1), type), weights, recurrence, bias,
                                      std::nullopt, on_own_grid(call, h.tensor), c, peepholes});
      history[time] = h = states.at(1).value();
      c = states.at(2).value();
    }
    histories.push_back(concatenated(history, 0));
  }
  return {stacked(histories, 1), concatenated(hidden, 0), concatenated(memory, 0)};
}

Outputs quantized_attention(const Call& call) {
  call.shape_of_rank(0, 3);
  call.shape_of_rank(1, 2);
  const DType type = call.float_input(2).type;
  const Reals product =
      scaled_product(call, operand_of(call, 0, 6), call.tensor(3), operand_of(call, 1, 7), call.tensor(4));
  return attend_to_projection(call, plus_bias(call, product.as(type), 2).tensor, type, {.mask = 5, .past = 8});
}

Outputs quantized_embed_layer_normalization(const Call& call) {
  // The five quantized inputs are followed by the mask, then by their scales, and then by their zero points.
  const auto real = [&](Index position, const Tensor& levels) {
    return dequantized(levels, scalar(call.real(position + 6)), scalar(call.real(position + 11))).as(DType::f32);
  };
  const Shape& shape = call.shape_of_rank(0, 2);
  // Only the words that occur are widened, and the ids become their places among those.
  const Shape words = call.list(0);
  const Index vocabulary = call.shape_of_rank(2, 2)[0];
  require(std::ranges::all_of(words, [=](Index word) { return word >= 0 && word < vocabulary; }),
          "an id is outside its embedding");
  Values inputs{Value(Tensor::from_integers(DType::i32, shape, first_numbers(std::ssize(words)))),
                optional_input(call, 1), real(2, taken(call.tensor(2), 0, words))};
  for (const Index position : {3, 4, 5, 6})
    inputs.push_back(call.has(position) ? std::optional(real(position, call.tensor(position))) : std::nullopt);
  inputs.push_back(optional_input(call, 7));
  Node twin = call.node();
  twin.op_type = "EmbedLayerNormalization";
  return run_part(call, twin, inputs);
}

/// The weights are followed by their scales and the bias.
ExpertLayer quantized_experts(const Call& call, Index position, Index zero_position) {
  const int bits = field_width(call, "expert_weight_bits");
  const Shape& stored = call.shape_of_rank(position, 3);
  require(stored[0] == call.shape_of_rank(1, 2)[1], "each expert needs its weights");
  const Index outputs = stored[1];
  const Index inputs = stored[2] * (8 / bits);
  const bool has_blocks = call.rank(position + 1) == 3;
  const Index block = has_blocks ? call.int_attribute("block_size") : inputs;
  require(block > 0 && inputs % block == 0, "block_size must divide the rows of the weights");
  const Index blocks = inputs / block;
  call.require_shape(position + 1, has_blocks ? Shape{stored[0], outputs, blocks} : Shape{stored[0], outputs});
  if (call.has(zero_position)) {
    call.require_shape(zero_position, has_blocks ? Shape{stored[0], outputs, ceil_div(blocks, 8 / bits)}
                                                 : Shape{stored[0], ceil_div(outputs, 8 / bits)});
  }
  const auto weights = [=, &call](Index expert) {
    const auto own = [&](Index input) { return sliced(call.tensor(input), 0, expert, 1); };
    const Shape grids{outputs, blocks, 1};
    const Tensor zero = call.has(zero_position)
                            ? fields_of(own(zero_position), bits, has_blocks ? blocks : outputs).reshaped(grids)
                            : scalar(middle_level(bits));
    const Tensor levels = fields_of(own(position), bits, inputs).reshaped({outputs, blocks, block});
    return dequantized(levels, own(position + 1).reshaped(grids), zero).tensor().reshaped({outputs, inputs});
  };
  return {weights, position + 2};
}

Outputs quantized_moe(const Call& call) {
  if (call.has(14)) throw Unsupported("QMoE with router_weights is not implemented");
  if (call.shape_of_rank(2, 3)[2] * (8 / field_width(call, "expert_weight_bits")) !=
      call.shape_of_rank_at_least(0, 2).back())
    throw Unsupported("QMoE's weights are implemented as [experts, outputs, inputs]");
  return mixture_of_experts(call, quantized_experts(call, 2, 11), quantized_experts(call, 5, 12),
                            call.has(8) ? std::optional(quantized_experts(call, 8, 13)) : std::nullopt);
}

constexpr Operator kQuantizedLayerOperators[] = {
    {"DynamicQuantizeLSTM",
     dynamic_quantize_lstm,
     {.kind = Kind::product,
      .properties = kQuantizesOperands | kAbsoluteError,
      .factors = {0, 1, 2, 5},
      .terms = terms::last_axis},
     12,
     "direction:forward|reverse activation_alpha activation_beta activations clip hidden_size input_forget"},
    {"QAttention",
     quantized_attention,
     {.kind = Kind::product,
      .properties = kIntegerOperands | kApproximated,
      .factors = {0, 1, 8},
      .terms = [](const terms::Use& use) { return std::max(extent(use, 0, 2), extent(use, 0, 1) + extent(use, 8, 3)); },
      .channels = terms::matrix_channels},
     9,
     "unidirectional:flag do_rotary:flag scale:real mask_filter_value num_heads past_present_share_buffer"},
    {"QEmbedLayerNormalization",
     quantized_embed_layer_normalization,
     {.kind = Kind::normalization,
      .properties = kIntegerOperands | kCancels,
      .terms = [](const terms::Use& use) { return extent(use, 2, 1); }},
     18,
     "epsilon:real"},
    {"QMoE",
     quantized_moe,
     {.kind = Kind::product,
      .properties = kIntegerOperands | kApproximated | kSteps | kDiscardsNan,
      .factors = {0},
      .terms = [](const terms::Use& use) { return std::max(extent(use, 0, -1), extent(use, 2, 1)); }},
     15,
     "normalize_routing_weights:flag k activation_type:relu|gelu|silu|identity activation_alpha:real "
     "activation_beta:real block_size expert_weight_bits swiglu_fusion swiglu_limit use_sparse_mixer"},
};

}  // namespace

Family quantized_layer_operators() { return kQuantizedLayerOperators; }

}  // namespace whydiff::exact::microsoft
