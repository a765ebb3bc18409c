#include "exact/layout.h"
#include "exact/registry.h"
#include "exact/scope.h"

namespace whydiff::exact {
namespace {

/// `type` is for a sequence with no tensors.
Value sequence_of(std::vector<Value> tensors, DType type) {
  for (const Value& tensor : tensors) {
    require(!tensor.sequence, "a sequence cannot hold sequences");
    require_alike(tensors.front(), tensor);
  }
  Value value;
  value.type = tensors.empty() ? type : tensors.front().type;
  value.sequence = std::make_shared<const std::vector<Value>>(std::move(tensors));
  return value;
}

Outputs empty(const Call& call) { return sequence_of({}, call.type_attribute("dtype", DType::f32)); }

Outputs construct(const Call& call) {
  std::vector<Value> tensors;
  tensors.reserve(call.input_count());
  for (Index i = 0; i < call.input_count(); ++i) tensors.push_back(call.input(i));
  return sequence_of(tensors, call.type(0));
}

Outputs length(const Call& call) {
  return Value(Tensor::from_integers(DType::i64, {}, Shape{std::ssize(call.sequence(0))}));
}

Outputs at(const Call& call) {
  const std::vector<Value>& tensors = call.sequence(0);
  return tensors[from_front(call.integer(1), std::ssize(tensors), "position")];
}

Outputs insert(const Call& call) {
  std::vector<Value> tensors = call.sequence(0);
  const Index count = std::ssize(tensors);
  const Index position = call.has(2) ? call.integer(2) : count;
  tensors.insert(tensors.begin() + (position == count ? count : from_front(position, count, "position")),
                 call.input(1));
  return sequence_of(tensors, call.type(1));
}

Outputs erase(const Call& call) {
  std::vector<Value> tensors = call.sequence(0);
  tensors.erase(tensors.begin() + from_front(call.has(1) ? call.integer(1) : -1, std::ssize(tensors), "position"));
  return sequence_of(tensors, call.value(0).type);
}

Outputs concat_sequence(const Call& call) {
  const std::vector<Value>& tensors = call.sequence(0);
  require(!tensors.empty(), "the sequence is empty");
  const Index rank = std::ssize(tensors.front().tensor.shape());
  const Index axis = call.int_attribute("axis");
  if (call.flag("new_axis")) return stacked(tensors, from_front(axis, rank + 1, "axis"));
  return concatenated(tensors, from_front(axis, rank, "axis"));
}

Outputs split_to_sequence(const Call& call) {
  const Index axis = call.axis(0);
  if (call.has(1) && call.rank(1) > 0) return sequence_of(split_into(call.input(0), axis, call.list(1)), call.type(0));
  const Index extent = call.shape(0)[axis];
  const Index piece = call.has(1) ? call.integer(1) : 1;
  require(piece > 0, "split must be positive");
  Shape lengths(extent / piece, piece);
  if (extent % piece != 0) lengths.push_back(extent % piece);
  std::vector<Value> parts = split_into(call.input(0), axis, lengths);
  if (!call.has(1) && !call.flag("keepdims", true)) {
    for (Value& part : parts) part.tensor = part.tensor.reshaped(with_axis_removed(call.shape(0), axis));
  }
  return sequence_of(parts, call.type(0));
}

Outputs map(const Call& call) {
  const Graph& body = call.graph_attribute("body");
  const std::size_t count = call.sequence(0).size();
  std::vector<std::vector<Value>> results(body.outputs.size());
  for (std::size_t item = 0; item < count; ++item) {
    std::vector<Value> inputs;
    for (Index i = 0; i < call.input_count(); ++i) {
      const Value& given = call.value(i);
      require(!given.sequence || given.sequence->size() == count, "its sequences must have one length");
      inputs.push_back(given.sequence ? (*given.sequence)[item] : given);
    }
    const std::vector<Value> outputs = call.scope().run(body, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) results[i].push_back(outputs[i]);
  }
  std::vector<Value> sequences;
  sequences.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    sequences.push_back(sequence_of(results[i], body.outputs[i].dtype.value_or(DType::f32)));
  return sequences;
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", concat_sequence, {Kind::move}, 1, "axis new_axis"},
    {"SequenceAt", at, {Kind::move, kDiscardsNan}, 2},
    {"SequenceConstruct", construct, {.kind = Kind::move, .data = kAllInputs}, kAnyNumber},
    {"SequenceEmpty", empty, {Kind::move}, 0, "dtype"},
    {"SequenceErase", erase, {Kind::move, kDiscardsNan}, 2},
    {"SequenceInsert", insert, {.kind = Kind::move, .data = {0, 1}}, 3},
    {"SequenceLength", length, {Kind::shape}},
    {"SequenceMap", map, {Kind::control}, kAnyNumber, "body"},
    {"SplitToSequence", split_to_sequence, {Kind::move}, 2, "axis keepdims"},
};

}  // namespace

Family sequence_operators() { return kSequenceOperators; }

}  // namespace whydiff::exact
