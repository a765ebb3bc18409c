#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace whydiff::exact {

/// A tensor, or a sequence of them, as the evaluator holds it.
struct Value {
  Value() = default;
  explicit Value(Tensor stored) : tensor(std::move(stored)), type(tensor.dtype()) {}
  Value(Tensor stored, DType declared) : tensor(std::move(stored)), type(declared) {}

  /// A float tensor may be stored in any float type: computed results are f64, while weights, and values that an
  /// operator only moved, stay as they came. Other tensors are stored in `type`.
  Tensor tensor;
  /// The element type that the model gives it.
  DType type = DType::f32;
  /// Set for a sequence, whose `tensor` is then unused.
  std::shared_ptr<const std::vector<Value>> sequence;
};

/// A node's inputs or outputs by position, with nothing where an optional one is left out.
using Values = std::vector<std::optional<Value>>;

/// Finds a value by name. Gives nothing if there is none, as for a type that whydiff does not hold.
using Lookup = std::function<std::optional<Value>(const std::string&)>;

/// The operator, or this use of it, is not implemented. The message says what is lacking. Callers turn it into a
/// result.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// How operators multiply and sum, in place of float64. Each function is optional, and rounds its values in place.
struct Sums {
  using Round = std::function<void(std::span<double>)>;
  /// Gets the factors on one side of a dot product, in the order of its terms.
  Round operands;
  /// Gets running sums after each term. With it, terms are added one at a time.
  Round partials;
  /// Gets finished sums, before anything divides or scales them.
  Round totals;
  /// Whether products of 8-bit integers are added in pairs that saturate at 16 bits, as by x86's VPMADDUBSW.
  bool saturates_pairs = false;
};

/// A question that the specification leaves open, and its legal answers with the usual one first.
struct OpenPoint {
  std::string_view topic;
  std::vector<std::string_view> answers;
};

/// Changes to evaluation. Each is optional, and also applies to the nodes inside subgraphs and functions.
struct Hooks {
  /// Replaces input number `position` of a node before the node runs.
  std::function<Value(const Node&, std::size_t position, const Value&)> on_input;
  /// Replaces output number `position` of a node.
  std::function<Value(const Node&, std::size_t position, const Value&)> on_output;
  /// Runs a node that is unsupported here. It may throw Unsupported in turn. std::current_exception() holds the reason.
  std::function<Values(const Node&, const Values& inputs, const Opsets&)> fallback;
  /// Told of the elements of a Cast's output (true in `places`) whose float did not fit the integer type. The
  /// specification leaves them undefined, so no runtime is wrong there: T5 casts log(0) and then drops the result.
  /// Without this hook such a Cast is Unsupported, unless all processors agree on the value.
  std::function<void(const Node&, const Tensor& places)> on_undefined;
  /// Picks one of the answers, where they differ for this use of a node. Without it, the first is taken.
  std::function<std::size_t(const Node&, const OpenPoint&)> on_open;
  Sums sums;
};

/// One call of `evaluate` runs at most this many subgraphs and functions in all, so that an endless Loop ends.
constexpr std::int64_t kMaxGraphRuns = 1'000'000;
/// How deeply subgraphs and functions may nest, so that a recursive function ends.
constexpr int kMaxNesting = 64;

/// Whether exact has the operator at all, even if it refuses this use of it.
bool has_operator(const Node& node);

/// Runs one node of the model's main graph, reading its inputs and captures through `lookup`, and gives one entry for
/// each of node.outputs, with nothing for one that has no name or no specified value (Dropout's mask before opset 12).
/// Throws Unsupported, or Error (naming the node) if the inputs break the operator's rules.
Values evaluate(const Model& model, const Node& node, const Lookup& lookup, const Hooks& hooks = {});

}  // namespace whydiff::exact
