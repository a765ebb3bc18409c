// OpenVINO's recurrent layers are ONNX's with the batch first, one bias, and LSTM's gates in another order.

#include "exact/layout.h"
#include "exact/operators/openvino/layers.h"

namespace whydiff::exact::openvino {
namespace {

enum class Cell : std::uint8_t { simple, gru, lstm };

/// Blocks of `size` along the second axis, in this order. A negative number stands for a block of zeros.
Value blocks_of(const Value& value, Index size, const Shape& order) {
  require(value.tensor.shape().size() > 1, "a weight has too few axes");
  Shape sources;
  for (const Index block : order) {
    require((block + 1) * size <= value.tensor.shape()[1], "a weight has too few gates");
    for (Index i = 0; i < size; ++i) sources.push_back(block < 0 ? -1 : block * size + i);
  }
  return {taken(value.tensor, 1, sources), value.type};
}

/// What a layer reads, in the shapes that a sequence has.
struct Operands {
  Value x;
  std::vector<Value> states;
  std::optional<Value> lengths;
  /// W, R and perhaps B.
  std::vector<Value> weights;
};

/// Every hidden state, and then the last states.
std::vector<Value> run_sequence(const Call& call, Cell cell, const Operands& given) {
  require(given.weights.size() > 1 && given.weights[1].tensor.shape().size() == 3, "R is missing, or has a wrong rank");
  const Index size = given.weights[1].tensor.shape()[2];
  const Shape gates = cell == Cell::lstm ? Shape{1, 3, 0, 2} : first_numbers(cell == Cell::gru ? 3 : 1);
  Shape biases = followed_by(gates, Shape(gates.size(), -1));
  Attributes attributes = attributes_among(call, {"direction", "hidden_size"});
  attributes["layout"] = Index{1};
  if (cell == Cell::gru && call.flag("linear_before_reset")) {
    biases.back() = 3;
    attributes["linear_before_reset"] = Index{1};
  }
  if (const double clip = call.float_attribute("clip", 0); clip != 0) attributes["clip"] = clip;
  Names activations = call.strings_attribute("activations");
  if (call.node().get<std::string>("direction", "") == "bidirectional") {
    for (const std::string& name : call.strings_attribute("activations")) activations.push_back(name);
  }
  attributes["activations"] = activations;

  Values inputs{given.x, blocks_of(given.weights[0], size, gates), blocks_of(given.weights[1], size, gates),
                std::nullopt, given.lengths};
  if (given.weights.size() > 2) inputs[3] = blocks_of(given.weights[2], size, biases);
  inputs.insert(inputs.end(), given.states.begin(), given.states.end());
  const char* op_type = cell == Cell::lstm ? "LSTM" : cell == Cell::gru ? "GRU" : "RNN";
  return standard_outputs(call, op_type, inputs, attributes, 1 + given.states.size());
}

constexpr Index states_of(Cell cell) { return cell == Cell::lstm ? 2 : 1; }

template <Cell Kind>
Outputs sequence(const Call& call) {
  Operands given{call.input(0), {}, call.input(states_of(Kind) + 1)};
  for (Index i = 1; i <= states_of(Kind); ++i) given.states.push_back(call.input(i));
  for (Index i = states_of(Kind) + 2; i < call.input_count(); ++i) given.weights.push_back(call.input(i));
  std::vector<Value> outputs = run_sequence(call, Kind, given);
  outputs[0].tensor = with_axis_moved(outputs[0].tensor, 2, 1);
  return outputs;
}

template <Cell Kind>
Outputs one_step(const Call& call) {
  const auto with_axis = [&](Index input, Index axis) {
    const Shape shape = with_axis_inserted(call.shape_of_rank_at_least(input, 1), axis, 1);
    return Value(call.tensor(input).reshaped(shape), call.type(input));
  };
  Operands given{with_axis(0, 1)};
  for (Index i = 1; i <= states_of(Kind); ++i) given.states.push_back(with_axis(i, 1));
  for (Index i = states_of(Kind) + 1; i < call.input_count(); ++i) given.weights.push_back(with_axis(i, 0));
  std::vector<Value> states = run_sequence(call, Kind, given);
  states.erase(states.begin());
  for (Value& state : states) state.tensor = state.tensor.reshaped(call.shape(1));
  return states;
}

double input_and_state(const terms::Use& use) {
  double count = 0;
  for (std::size_t input = 0; input < std::min<std::size_t>(use.inputs.size(), 2); ++input)
    count += use.inputs[input].shape().empty() ? 0 : use.inputs[input].shape().back();
  return count;
}

template <std::size_t FirstWeight>
std::optional<Index> gate_channels(const Node& /*node*/, std::size_t input, Index rank) {
  return input >= FirstWeight && rank > 1 ? std::optional(rank - 2) : std::nullopt;
}

template <unsigned FirstWeight>
constexpr Description kRecurrent{.kind = Kind::product,
                                 .properties = kAbsoluteError,
                                 .factors = {0, 1, FirstWeight, FirstWeight + 1},
                                 .terms = input_and_state,
                                 .channels = gate_channels<FirstWeight>};

constexpr std::string_view kAttributes =
    "linear_before_reset:flag direction:forward|reverse activations clip hidden_size";

constexpr Operator kRecurrentLayers[] = {
    {"GRUCell", one_step<Cell::gru>, kRecurrent<2>, 5, kAttributes},
    {"GRUSequence", sequence<Cell::gru>, kRecurrent<3>, 6, kAttributes},
    {"LSTMCell", one_step<Cell::lstm>, kRecurrent<3>, 6, kAttributes},
    {"LSTMSequence", sequence<Cell::lstm>, kRecurrent<4>, 7, kAttributes},
    {"RNNCell", one_step<Cell::simple>, kRecurrent<2>, 5, kAttributes},
    {"RNNSequence", sequence<Cell::simple>, kRecurrent<3>, 6, kAttributes},
};

}  // namespace

Family recurrent_layers() { return kRecurrentLayers; }

}  // namespace whydiff::exact::openvino
