#include <algorithm>

#include "exact/layout.h"
#include "exact/registry.h"
#include "exact/scope.h"

namespace whydiff::exact {
namespace {

bool is_true(const Value& condition) {
  require(!condition.sequence && condition.tensor.size() == 1, "a condition must be one value");
  return condition.tensor.at(0) != 0;
}

Value loop_scalar(DType type, Index value) { return Value(Tensor::from_integers(type, {}, Shape{value})); }

std::vector<Value> inputs_between(const Call& call, Index first, Index last) {
  std::vector<Value> values;
  for (Index i = first; i < last; ++i) values.push_back(call.value(i));
  return values;
}

Outputs branch(const Call& call) {
  return call.scope().run(call.graph_attribute(is_true(call.input(0)) ? "then_branch" : "else_branch"), {});
}

/// Stacks what each iteration gave for one output. With no iteration, only the body's declaration tells the shape.
Value scanned(const std::vector<Value>& parts, const ValueInfo& declared, Index axis) {
  if (!parts.empty()) return stacked(parts, from_front(axis, std::ssize(parts.front().tensor.shape()) + 1, "axis"));
  if (!declared.dtype || !declared.dimensions ||
      std::ranges::any_of(*declared.dimensions, [](const Dimension& d) { return d.extent < 0; })) {
    throw Unsupported("with no iteration, the shape of an undeclared scan output is undefined");
  }
  Shape shape;
  for (const Dimension& dimension : *declared.dimensions) shape.push_back(dimension.extent);
  return Value(Tensor(*declared.dtype, with_axis_inserted(shape, from_front(axis, std::ssize(shape) + 1, "axis"), 0)));
}

/// The values that an iteration passes to the next, and those that all iterations gave for each scan output.
struct Iterations {
  /// The body's outputs from `first_output` on are the carried values, then the scan outputs.
  Iterations(const Graph& body, Index first_output, std::vector<Value> initial)
      : carried(std::move(initial)), first_output(first_output) {
    const Index scan_count = std::ssize(body.outputs) - first_output - std::ssize(carried);
    require(scan_count >= 0, "its body has too few outputs");
    scans.resize(scan_count);
  }

  void record(const std::vector<Value>& outputs) {
    auto output = outputs.begin() + first_output;
    for (Value& value : carried) value = *output++;
    for (std::vector<Value>& parts : scans) parts.push_back(*output++);
  }

  std::vector<Value> results(const Graph& body, const Shape& axes) const {
    std::vector<Value> values = carried;
    for (std::size_t i = 0; i < scans.size(); ++i)
      values.push_back(scanned(scans[i], body.outputs[first_output + carried.size() + i], axes[i]));
    return values;
  }

  std::vector<Value> carried;
  std::vector<std::vector<Value>> scans;
  Index first_output;
};

Outputs loop(const Call& call) {
  const Graph& body = call.graph_attribute("body");
  const Index limit = call.has(0) ? call.integer(0) : INT64_MAX;
  Value condition = call.has(1) ? call.input(1) : loop_scalar(DType::boolean, 1);
  Iterations iterations(body, 1, inputs_between(call, 2, call.input_count()));
  for (Index count = 0; count < limit && is_true(condition); ++count) {
    std::vector<Value> inputs{loop_scalar(DType::i64, count), condition};
    inputs.insert(inputs.end(), iterations.carried.begin(), iterations.carried.end());
    const std::vector<Value> outputs = call.scope().run(body, inputs);
    iterations.record(outputs);
    condition = outputs.front();
    if (!call.has(1) && count + 1 < limit && !is_true(condition)) {
      throw Unsupported(
          "runtimes and the specification disagree on whether a Loop with no condition input may stop early");
    }
  }
  return iterations.results(body, Shape(iterations.scans.size()));
}

Shape for_each_scan(const Call& call, const std::string& name, std::size_t count) {
  Shape entries = call.ints_attribute(name, Shape(count));
  if (entries.size() != count) throw Error("{} must have {} entries", name, count);
  return entries;
}

Outputs scan(const Call& call) {
  call.supported_from(9);
  const Graph& body = call.graph_attribute("body");
  const Index scan_count = call.int_attribute("num_scan_inputs");
  require(scan_count > 0 && scan_count <= call.input_count(), "num_scan_inputs is out of range");
  const Index first_scan = call.input_count() - scan_count;
  Shape axes = for_each_scan(call, "scan_input_axes", scan_count);
  const Shape backwards = for_each_scan(call, "scan_input_directions", scan_count);
  for (Index i = 0; i < scan_count; ++i) {
    axes[i] = from_front(axes[i], call.rank(first_scan + i), "axis");
    require(call.shape(first_scan + i)[axes[i]] == call.shape(first_scan)[axes[0]],
            "its scan inputs must have one length");
  }

  const Index length = call.shape(first_scan)[axes[0]];
  Iterations iterations(body, 0, inputs_between(call, 0, first_scan));
  for (Index count = 0; count < length; ++count) {
    std::vector<Value> inputs = iterations.carried;
    for (Index i = 0; i < scan_count; ++i) {
      const Value& whole = call.input(first_scan + i);
      const Tensor slice = sliced(whole.tensor, axes[i], backwards[i] != 0 ? length - 1 - count : count, 1);
      inputs.emplace_back(slice.reshaped(with_axis_removed(slice.shape(), axes[i])), whole.type);
    }
    iterations.record(call.scope().run(body, inputs));
  }
  const Shape prepended = for_each_scan(call, "scan_output_directions", iterations.scans.size());
  for (std::size_t i = 0; i < prepended.size(); ++i) {
    if (prepended[i] != 0) std::ranges::reverse(iterations.scans[i]);
  }
  return iterations.results(body, for_each_scan(call, "scan_output_axes", iterations.scans.size()));
}

// An optional is held as its content. An empty one cannot be held, so whatever reads one is refused.
Outputs optional_content(const Call& call) {
  if (!call.has(0)) throw Unsupported("an empty optional is not implemented");
  return call.value(0);
}

Outputs has_element(const Call& call) { return loop_scalar(DType::boolean, call.has(0) ? 1 : 0); }

constexpr Operator kControlOperators[] = {
    {"If", branch, {Kind::control}, 1, "else_branch then_branch"},
    {"Loop", loop, {Kind::control}, kAnyNumber, "body"},
    {"Optional", optional_content, {Kind::move}, 1, "type"},
    {"OptionalGetElement", optional_content, {Kind::move}},
    {"OptionalHasElement", has_element, {Kind::shape}},
    {"Scan",
     scan,
     {Kind::control},
     kAnyNumber,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
};

}  // namespace

Family control_operators() { return kControlOperators; }

}  // namespace whydiff::exact
