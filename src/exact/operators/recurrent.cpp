// RNN, GRU and LSTM share their inputs, outputs and loop over time, and differ in the step.

#include <algorithm>
#include <cmath>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/product.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

using Activation = std::function<double(double)>;

/// Hands out an attribute's values to the activations that need one, in order.
class Parameters {
 public:
  explicit Parameters(std::vector<double> values) : values_(std::move(values)) {}

  double next(std::optional<float> otherwise) {
    if (used_ < values_.size()) return values_[used_++];
    if (!otherwise) throw Unsupported("an activation's parameter has no default");
    return *otherwise;
  }
  bool all_used() const { return used_ == values_.size(); }

 private:
  std::vector<double> values_;
  std::size_t used_ = 0;
};

Activation activation_named(const std::string& name, Parameters& alphas, Parameters& betas) {
  if (name == "sigmoid") return sigmoid;
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "tanh") return [](double x) { return std::tanh(x); };
  if (name == "relu") return [](double x) { return larger(x, 0); };
  if (name == "leakyrelu") return [a = alphas.next(0.01F)](double x) { return x < 0 ? a * x : x; };
  if (name == "thresholdedrelu") return [a = alphas.next(1)](double x) { return x >= a ? x : 0; };
  if (name == "elu") return [a = alphas.next(1)](double x) { return x < 0 ? a * std::expm1(x) : x; };
  if (name == "affine") return [a = alphas.next({}), b = betas.next({})](double x) { return a * x + b; };
  if (name == "scaledtanh") return [a = alphas.next({}), b = betas.next({})](double x) { return a * std::tanh(b * x); };
  if (name == "hardsigmoid")
    return [a = alphas.next(0.2F), b = betas.next(0.5F)](double x) { return clamped(a * x + b, 0, 1); };
  throw Unsupported(fmt::format("the activation {} is not implemented", name));
}

std::vector<Activation> activations_of(const Call& call, const Names& defaults, Index directions) {
  Names names = call.strings_attribute("activations");
  if (names.empty()) {
    for (Index i = 0; i < directions; ++i) names.insert(names.end(), defaults.begin(), defaults.end());
  }
  require(names.size() >= defaults.size() * directions, "there are too few activations");
  Parameters alphas(call.floats_attribute("activation_alpha"));
  Parameters betas(call.floats_attribute("activation_beta"));
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(activation_named(lower_case(name), alphas, betas));
  if (!alphas.all_used() || !betas.all_used())
    throw Unsupported("it is unclear which activations the parameters belong to");
  return activations;
}

/// Which of LSTM's input and forget gates is one minus the other.
enum class Coupling : std::uint8_t { none, forget_follows, input_follows };

Coupling coupling_of(const Call& call) {
  if (!call.flag("input_forget")) return Coupling::none;
  const OpenPoint point{"how input_forget couples the gates", {"forget = 1 - input", "input = 1 - forget"}};
  return open_answer(call, point) == 0 ? Coupling::forget_follows : Coupling::input_follows;
}

/// One direction's parameters.
struct Cell {
  Index size;
  /// Rᵀ: a column for each unit of each gate.
  Matrix recurrence;
  std::span<const double> recurrence_bias;
  std::span<const double> peepholes;
  std::span<const Activation> activations;
  double clip;
  bool linear_before_reset;
  const Sums& arithmetic;
  bool clips_memory = false;
  Coupling coupling = Coupling::none;

  double activated(Index which, double x) const { return activations[which](clamped(x, -clip, clip)); }
  /// H · Rᵀ + Rb for `count` gates from `first`.
  Reals recurrent_part(const Reals& hidden, Index first, Index count) const {
    const Index batch = hidden.shape()[0];
    Reals sums = Reals::uninitialized({batch, count * size});
    multiply({hidden.tensor(), 0, batch, size}, recurrence.column_range(first * size, count * size), sums.begin(),
             count * size, arithmetic);
    for (Index i = 0; i < sums.size(); ++i) sums[i] += recurrence_bias[first * size + i % (count * size)];
    return sums;
  }
};

/// Advances the hidden and cell states, [batch, size], given X · Wᵀ + Wb as [batch, gates * size].
using Step = void (*)(const Cell& cell, const Reals& fed, Reals& hidden, Reals& memory);

void simple_step(const Cell& cell, const Reals& fed, Reals& hidden, Reals& /*memory*/) {
  const Reals recurrent = cell.recurrent_part(hidden, 0, 1);
  for (Index i = 0; i < hidden.size(); ++i) hidden[i] = cell.activated(0, fed[i] + recurrent[i]);
}

void gru_step(const Cell& cell, const Reals& fed, Reals& hidden, Reals& /*memory*/) {
  const Index size = cell.size;
  const auto fed_to = [&](Index gate, Index i) { return fed[(i / size * 3 + gate) * size + i % size]; };
  const Reals recurrent = cell.recurrent_part(hidden, 0, 2);
  const auto opening = [&](Index gate, Index i) {
    return cell.activated(0, fed_to(gate, i) + recurrent[(i / size * 2 + gate) * size + i % size]);
  };
  Reals recalled = Reals::copy_of(hidden.tensor());
  if (cell.linear_before_reset) recalled = cell.recurrent_part(recalled, 2, 1);
  for (Index i = 0; i < hidden.size(); ++i) recalled[i] *= opening(1, i);
  if (!cell.linear_before_reset) recalled = cell.recurrent_part(recalled, 2, 1);
  for (Index i = 0; i < hidden.size(); ++i) {
    const double kept = opening(0, i);
    hidden[i] = (1 - kept) * cell.activated(1, fed_to(2, i) + recalled[i]) + kept * hidden[i];
  }
}

void lstm_step(const Cell& cell, const Reals& fed, Reals& hidden, Reals& memory) {
  enum Gate : std::uint8_t { kInput, kOutput, kForget, kCandidate };
  const Index size = cell.size;
  const Reals recurrent = cell.recurrent_part(hidden, 0, 4);
  for (Index i = 0; i < hidden.size(); ++i) {
    const auto sum = [&](Gate gate) {
      const Index place = (i / size * 4 + gate) * size + i % size;
      return fed[place] + recurrent[place];
    };
    const auto opening = [&](Gate gate) {
      return cell.activated(
          0, sum(gate) + (cell.peepholes.empty() ? 0 : cell.peepholes[gate * size + i % size] * memory[i]));
    };
    const double kept = cell.coupling == Coupling::forget_follows ? 1 - opening(kInput) : opening(kForget);
    const double added = cell.coupling == Coupling::input_follows ? 1 - kept : opening(kInput);
    memory[i] = kept * memory[i] + added * cell.activated(1, sum(kCandidate));
    hidden[i] = opening(kOutput) * (cell.clips_memory ? cell.activated(2, memory[i]) : cell.activations[2](memory[i]));
  }
}

/// Runs one direction over `fed`, [time, batch, gates * size], and gives every hidden state as [time, batch, size].
Reals run_over_time(const Cell& cell, Step step, const Reals& fed, const Shape& lengths, bool backwards, Reals& hidden,
                    Reals& memory) {
  const Index batch = std::ssize(lengths);
  const Index width = fed.shape()[2];
  Reals history = Reals::zeros({fed.shape()[0], batch, cell.size});
  for (Index count = 0; count < fed.shape()[0]; ++count) {
    const auto row_of = [&](Index item) { return (backwards ? lengths[item] - 1 - count : count) * batch + item; };
    Reals current = Reals::zeros({batch, width});
    for (Index item = 0; item < batch; ++item) {
      if (count < lengths[item]) std::ranges::copy(fed.row(row_of(item), width), &current[item * width]);
    }
    Reals next_hidden = Reals::copy_of(hidden.tensor());
    Reals next_memory = Reals::copy_of(memory.tensor());
    step(cell, current, next_hidden, next_memory);
    for (Index item = 0; item < batch; ++item) {
      if (count >= lengths[item]) continue;
      std::ranges::copy(next_hidden.row(item, cell.size), &hidden[item * cell.size]);
      std::ranges::copy(next_memory.row(item, cell.size), &memory[item * cell.size]);
      std::ranges::copy(next_hidden.row(item, cell.size), &history[row_of(item) * cell.size]);
    }
  }
  return history;
}

Shape sequence_lengths(const Call& call, Index time, Index batch) {
  if (call.has(4)) call.require_shape(4, {batch});
  Shape lengths = call.has(4) ? call.list(4) : Shape(batch, time);
  for (const Index length : lengths) require(length >= 0 && length <= time, "a sequence's length is out of range");
  return lengths;
}

void clear_empty_sequences(const Call& call, const Shape& lengths, Index size, Reals& states) {
  for (Index item = 0; item < std::ssize(lengths); ++item) {
    if (lengths[item] == 0 && (call.has(5) || call.has(6)) &&
        open_answer(call, {"the last state of an empty sequence", {"zeros", "the initial state"}}) == 0) {
      std::ranges::fill(states.row(item, size), 0);
    }
  }
}

Outputs recurrent(const Call& call, Index gates, const Names& default_activations, Step step) {
  call.supported_from(7);
  // The specification clips what goes into any activation, but runtimes only what goes into the gates.
  const bool clips_memory = step == lstm_step && call.has_attribute("clip") &&
                            open_answer(call, {"whether LSTM's clip bounds the cell too", {"no", "yes"}}) == 1;
  const bool batch_first = call.flag("layout");
  const auto swapped = [=](const Tensor& tensor) { return batch_first ? permuted(tensor, {1, 0, 2}) : tensor; };
  call.shape_of_rank(0, 3);
  const Tensor x = swapped(call.float_input(0).tensor);
  const Index time = x.shape()[0];
  const Index batch = x.shape()[1];
  const Index features = x.shape()[2];
  const Index size = call.shape_of_rank(2, 3)[2];
  require(size > 0 && call.int_attribute("hidden_size", size) == size, "hidden_size must match R");
  const Index width = gates * size;
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const Index directions = direction == "bidirectional" ? 2 : 1;
  call.require_shape(1, {directions, width, features});
  const Reals recurrence = call.reals(2, {directions, width, size});
  const Reals bias = call.reals_or_zeros(3, {directions, 2 * width});
  const Shape lengths = sequence_lengths(call, time, batch);
  const Reals peepholes = call.reals_or_zeros(7, {directions, 3 * size});
  const std::vector<Activation> activations = activations_of(call, default_activations, directions);
  const auto initial = [&](Index position, Index which) {
    const Reals states =
        call.reals_or_zeros(position, batch_first ? Shape{batch, directions, size} : Shape{directions, batch, size});
    return Reals::copy_of(sliced(swapped(states.tensor()), 0, which, 1).reshaped({batch, size}));
  };

  std::vector<Value> histories;
  std::vector<Value> last_hidden;
  std::vector<Value> last_memory;
  for (Index which = 0; which < directions; ++which) {
    const Cell cell{size,
                    Matrix(recurrence.tensor(), which * width * size, width, size).transposed(),
                    bias.row(2 * which + 1, width),
                    peepholes.row(which, call.has(7) ? 3 * size : 0),
                    std::span(activations).subspan(which * default_activations.size()),
                    call.float_attribute("clip", std::numeric_limits<float>::infinity()),
                    call.flag("linear_before_reset"),
                    call.sums(),
                    clips_memory,
                    coupling_of(call)};
    Reals fed = Reals::uninitialized({time, batch, width});
    multiply({x, 0, time * batch, features},
             Matrix(call.tensor(1), which * width * features, width, features).transposed(), fed.begin(), width,
             call.sums());
    for (Index i = 0; i < fed.size(); ++i) fed[i] += bias[2 * which * width + i % width];
    Reals hidden = initial(5, which);
    Reals memory = initial(6, which);
    const bool backwards = which == 1 || direction == "reverse";
    histories.push_back(run_over_time(cell, step, fed, lengths, backwards, hidden, memory).as(call.type(0)));
    clear_empty_sequences(call, lengths, size, hidden);
    clear_empty_sequences(call, lengths, size, memory);
    last_hidden.push_back(hidden.as(call.type(0)));
    last_memory.push_back(memory.as(call.type(0)));
  }
  Value y = stacked(histories, 1);
  if (batch_first) y.tensor = with_axis_moved(y.tensor, 2, 0);
  const Index direction_axis = batch_first ? 1 : 0;
  return {y, stacked(last_hidden, direction_axis), stacked(last_memory, direction_axis)};
}

Outputs rnn(const Call& call) { return recurrent(call, 1, {"Tanh"}, simple_step); }
Outputs gru(const Call& call) { return recurrent(call, 3, {"Sigmoid", "Tanh"}, gru_step); }
Outputs lstm(const Call& call) { return recurrent(call, 4, {"Sigmoid", "Tanh", "Tanh"}, lstm_step); }

constexpr Description kRecurrent{.kind = Kind::product,
                                 .properties = kAbsoluteError,
                                 .factors = {0, 1, 2, 5},
                                 .terms = terms::input_and_state,
                                 .channels = terms::channels_second};

constexpr Operator kRecurrentOperators[] = {
    {"GRU", gru, kRecurrent, 6,
     "linear_before_reset:flag direction:forward|reverse activation_alpha activation_beta activations clip hidden_size "
     "layout"},
    {"LSTM", lstm, kRecurrent, 8,
     "direction:forward|reverse activation_alpha activation_beta activations clip hidden_size input_forget layout"},
    {"RNN", rnn, kRecurrent, 6,
     "direction:forward|reverse activation_alpha activation_beta activations clip hidden_size layout"},
};

}  // namespace

Family recurrent_operators() { return kRecurrentOperators; }

}  // namespace whydiff::exact
