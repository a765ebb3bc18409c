#include "ir/onnx/flattening.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/cancel.h"
#include "ir/onnx/flat_graph.h"

namespace whydiff {
namespace {

/// Past either, the rest of a loop stays one node. A wrong kernel shows long before, and each node costs a replay.
constexpr std::int64_t kMostIterations = 256;
constexpr std::size_t kMostRepeatedNodes = 4096;
/// Functions that call one another can multiply without end.
constexpr std::size_t kMostNodes = 200'000;
/// Scan had a batch axis before this.
constexpr std::int64_t kLeastScanOpset = 9;
constexpr std::int64_t kOpsetOfBoundsAsInputs = 10;
constexpr std::int64_t kOpsetOfAxesAsInput = 13;

using Place = std::vector<Enclosure>;
using Proto = onnx::NodeProto;

/// A loop whose course is lost after some of it has been written out.
struct LostCourse : std::exception {
  explicit LostCourse(Place at) : place(std::move(at)) {}
  Place place;
};

bool is_same_place(const Place& a, const Place& b) {
  return std::ranges::equal(
      a, b, [](const Enclosure& x, const Enclosure& y) { return x.node == y.node && x.iteration == y.iteration; });
}

const onnx::GraphProto* subgraph(const Proto& node, std::string_view name) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr && attribute->has_g() ? &attribute->g() : nullptr;
}

/// A copy, since the attribute may be the enclosing function's.
std::optional<onnx::AttributeProto> given(const Proto& node, const Frame& frame, std::string_view name) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  if (attribute == nullptr) return std::nullopt;
  if (attribute->ref_attr_name().empty()) return *attribute;
  if (!frame.attributes || !frame.attributes->contains(attribute->ref_attr_name())) return std::nullopt;
  return frame.attributes->at(attribute->ref_attr_name());
}

Shape for_each_scan(const Proto& node, const Frame& frame, std::string_view name, std::size_t count) {
  const auto attribute = given(node, frame, name);
  return attribute ? Shape(attribute->ints().begin(), attribute->ints().end()) : Shape(count);
}

/// The values that an iteration passes to the next, and the pieces of each scan output.
struct Iterations {
  Names carried;
  std::vector<Names> pieces;
  Shape axes;
  Shape prepended;
};

class Flattener {
 public:
  Flattener(const Model& model, const OracleMaker& make_oracle, const FlatteningRules& rules)
      : model_(model),
        document_(*onnx_document(model)),
        rules_(rules),
        flat_(model),
        ask_(make_oracle(flat_.so_far())) {}

  Flattening flatten() {
    Frame main;
    for (const std::size_t position : document_.stored_positions) add(document_.body.node(position), main);
    result_.model = result_.depth > 0 ? flat_.finish() : model_;
    return std::move(result_);
  }

 private:
  static Place place_of(const Proto& node, const Frame& frame) { return frame.inside({name_of(node)}).scope; }
  std::size_t size() const { return flat_.so_far().graph.nodes.size(); }
  std::int64_t opset() const { return model_.opsets.contains("") ? model_.opsets.at("") : 0; }

  void add(const Proto& node, Frame& frame) {
    stop_if_cancelled();
    if (const auto known = constants_.find(&node); known != constants_.end()) {
      frame.names[node.output(0)] = known->second;
    } else if (!write_out(node, frame)) {
      flat_.add(flat_.bound(node, frame), frame);
      if (is_operator(node, "Constant") && node.output_size() == 1 && !frame.attributes)
        constants_[&node] = frame.flat_name(node.output(0));
    }
  }

  bool write_out(const Proto& node, Frame& frame) {
    const auto is_here = [&](const Place& place) { return is_same_place(place, place_of(node, frame)); };
    if (frame.scope.size() >= rules_.depth || size() > kMostNodes || std::ranges::any_of(rules_.whole, is_here))
      return false;
    if (const onnx::FunctionProto* function = function_called(document_.frame, node))
      return call(node, *function, frame);
    return is_operator(node, "If")     ? branch(node, frame)
           : is_operator(node, "Loop") ? loop(node, frame)
                                       : is_operator(node, "Scan") && scan(node, frame);
  }

  std::optional<std::int64_t> detour_at(const Proto& node, const Frame& frame) const {
    const bool is_here = rules_.detour && is_same_place(rules_.detour->place, place_of(node, frame));
    return is_here ? std::optional(rules_.detour->count) : std::nullopt;
  }

  void add_all(const NodeProtos& nodes, Frame& frame) {
    result_.depth = std::max(result_.depth, frame.scope.size());
    for (const std::size_t position : execution_order(nodes, model_.path)) add(nodes[position], frame);
  }

  /// Gives the subgraph's outputs.
  Names run(const onnx::GraphProto& graph, const Names& inputs, Frame frame) {
    for (std::size_t i = 0; i < inputs.size(); ++i) frame.names[graph.input(i).name()] = inputs[i];
    flat_.add_weights(graph, frame);
    add_all(graph.node(), frame);
    // Shapes may change from one iteration to the next.
    if (frame.suffix.empty()) flat_.add_declarations(graph, frame);
    Names outputs;
    for (const auto& output : graph.output()) outputs.push_back(frame.flat_name(output.name()));
    return outputs;
  }

  void add_results(const Proto& node, Frame& frame, const Names& results) {
    for (int i = 0; i < node.output_size(); ++i) flat_.add_result(node, frame, node.output(i), results[i]);
  }

  bool branch(const Proto& node, Frame& frame) {
    std::optional<std::int64_t> condition = detour_at(node, frame);
    if (!condition) condition = ask_({frame.flat_name(input_of(node, 0))});
    const auto* taken = condition ? subgraph(node, *condition != 0 ? "then_branch" : "else_branch") : nullptr;
    if (taken == nullptr || taken->output_size() < node.output_size() || taken->input_size() > 0) return false;
    result_.turns.push_back({place_of(node, frame), false, *condition});
    add_results(node, frame, run(*taken, {}, frame.inside({name_of(node)})));
    return true;
  }

  bool call(const Proto& node, const onnx::FunctionProto& function, Frame& frame) {
    const auto known = model_.functions.find({node.domain(), node.op_type()});
    const auto is_the_models = [&](const auto& entry) {
      return !model_.opsets.contains(entry.first) || model_.opsets.at(entry.first) == entry.second;
    };
    if (known == model_.functions.end() || !std::ranges::all_of(known->second.opsets, is_the_models) ||
        node.input_size() > function.input_size() || node.output_size() > function.output_size() ||
        std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) {
      return false;
    }
    const auto attributes = std::make_shared<std::map<std::string, onnx::AttributeProto>>();
    for (const auto& [name, value] : known->second.defaults) {
      if (!store_attribute(value, (*attributes)[name])) return false;
    }
    for (const auto& attribute : node.attribute()) {
      if (const auto value = given(node, frame, attribute.name())) (*attributes)[attribute.name()] = *value;
    }
    flat_.import(known->second.opsets);
    Frame body = frame.inside({name_of(node)});
    body.outer = nullptr;
    body.attributes = attributes;
    body.prefix += name_of(node) + "/";
    for (int i = 0; i < function.input_size(); ++i) body.names[function.input(i)] = frame.flat_name(input_of(node, i));
    add_all(function.node(), body);
    Names results;
    for (const std::string& output : function.output()) results.push_back(body.flat_name(output));
    add_results(node, frame, results);
    return true;
  }

  bool has_room_for(std::int64_t iteration) const {
    return iteration == 0 || (iteration < kMostIterations && repeated_nodes_ < kMostRepeatedNodes);
  }

  /// Gives the body's outputs, of which the last are the carried values and the scan outputs.
  Names iterate(const Proto& node, const Frame& frame, std::int64_t number, const Names& inputs, Iterations& state) {
    const std::size_t before = size();
    const std::size_t repeated = repeated_nodes_;
    Names outputs = run(*subgraph(node, "body"), inputs, frame.inside({name_of(node), number}));
    if (number > 0) repeated_nodes_ = repeated + size() - before;
    auto output = outputs.end() - std::ssize(state.carried) - std::ssize(state.pieces);
    for (std::string& name : state.carried) name = *output++;
    for (std::size_t i = 0; i < state.pieces.size(); ++i) {
      Node piece{fmt::format("output{}@{}", i, number), "Unsqueeze", "", {*output++}};
      if (opset() < kOpsetOfAxesAsInput) {
        piece.attributes["axes"] = Shape{state.axes[i]};
      } else {
        piece.inputs.push_back(flat_.add_constant(integer_list({state.axes[i]})));
      }
      state.pieces[i].push_back(flat_.add_part(node, frame, piece));
    }
    return outputs;
  }

  /// Adds `rest`, which is the node as it goes on after `done` iterations.
  void add_rest(const Proto& node, const Frame& frame, Proto rest, std::int64_t done, Iterations& state) {
    const Names outputs = flat_.add_rest(node, frame, std::move(rest), state.carried.size() + state.pieces.size());
    auto output = outputs.begin();
    for (std::string& name : state.carried) name = *output++;
    for (Names& pieces : state.pieces) pieces.push_back(*output++);
    result_.cut_short.push_back({place_of(node, frame), true, done});
  }

  void add_results(const Proto& node, Frame& frame, Iterations state) {
    for (std::size_t i = 0; i < state.pieces.size(); ++i) {
      if (state.prepended[i] != 0) std::ranges::reverse(state.pieces[i]);
      const Node whole{fmt::format("output{}", i), "Concat", "", state.pieces[i], {}, {}, {{"axis", state.axes[i]}}};
      state.carried.push_back(flat_.add_part(node, frame, whole));
    }
    add_results(node, frame, state.carried);
  }

  /// A body may declare its iteration's number and its condition as lists of one value.
  std::string constant_for(const onnx::ValueInfoProto& input, DType type, std::int64_t value) {
    const bool is_list = input.type().tensor_type().shape().dim_size() == 1;
    return flat_.add_constant(Tensor::from_integers(type, is_list ? Shape{1} : Shape{}, Shape{value}));
  }

  Proto rest_of_loop(const Proto& node, const Frame& frame, const Names& inputs, std::int64_t done) {
    Proto rest = flat_.bound(node, frame);
    rest.mutable_input()->Assign(inputs.begin(), inputs.end());
    auto& body = *std::ranges::find(*rest.mutable_attribute(), "body", &onnx::AttributeProto::name)->mutable_g();
    const std::string number = body.input(0).name();
    const std::string from_zero = flat_.unused_tensor_name(number);
    body.mutable_input(0)->set_name(from_zero);
    *body.add_node() =
        stored_node({from_zero, "Add", "", {from_zero, flat_.add_constant(integer_scalar(done))}, {number}});
    for (int i = body.node_size() - 1; i > 0; --i) body.mutable_node()->SwapElements(i, i - 1);
    return rest;
  }

  bool loop(const Proto& node, Frame& frame) {
    const auto* body = subgraph(node, "body");
    if (body == nullptr || node.input_size() < 2 || body->input_size() != node.input_size() ||
        body->output_size() < node.input_size() - 1 || node.output_size() >= body->output_size()) {
      return false;
    }
    const std::string trips = frame.flat_name(node.input(0));
    std::string condition = frame.flat_name(node.input(1));
    const bool has_condition = !condition.empty();
    const std::optional<std::int64_t> forced = detour_at(node, frame);
    const std::optional<std::int64_t> limit = forced ? forced : trips.empty() ? INT64_MAX : ask_({trips});
    // With no iteration, there is nothing inside to judge.
    if (!limit || (!forced && (*limit <= 0 || (has_condition && ask_({condition}).value_or(0) == 0)))) return false;
    const std::size_t scans = body->output_size() - (node.input_size() - 1);
    if (*limit == 0 && scans > 0) return false;

    Iterations state{{}, std::vector<Names>(scans), Shape(scans), Shape(scans)};
    for (int i = 2; i < node.input_size(); ++i) state.carried.push_back(frame.flat_name(node.input(i)));
    if (!has_condition) condition = constant_for(body->input(1), DType::boolean, 1);
    std::int64_t done = 0;
    for (; done < *limit; ++done) {
      const std::optional<std::int64_t> goes_on = forced ? 1 : ask_({condition});
      // Runtimes disagree on whether a loop with no condition input may stop early.
      if (!goes_on || (*goes_on == 0 && !has_condition)) throw LostCourse(place_of(node, frame));
      if (*goes_on == 0) break;
      Names inputs = state.carried;
      if (!has_room_for(done)) {
        const std::string left = *limit == INT64_MAX ? trips : flat_.add_constant(integer_scalar(*limit - done));
        inputs.insert(inputs.begin(), {left, has_condition ? condition : ""});
        add_rest(node, frame, rest_of_loop(node, frame, inputs, done), done, state);
        add_results(node, frame, state);
        return true;
      }
      inputs.insert(inputs.begin(), {constant_for(body->input(0), DType::i64, done), condition});
      condition = iterate(node, frame, done, inputs, state).front();
    }
    result_.depth = std::max(result_.depth, frame.scope.size() + 1);
    result_.turns.push_back({place_of(node, frame), true, done});
    add_results(node, frame, state);
    return true;
  }

  Node row_of(const std::string& tensor, std::int64_t axis, std::int64_t place) {
    return {"", "Gather", "", {tensor, flat_.add_constant(integer_scalar(place))}, {}, {}, {{"axis", axis}}};
  }

  Node rows_of(const std::string& tensor, std::int64_t axis, std::int64_t begin, std::int64_t end) {
    Node slice{"", "Slice", "", {tensor}};
    if (opset() < kOpsetOfBoundsAsInputs) {
      slice.attributes = {{"starts", Shape{begin}}, {"ends", Shape{end}}, {"axes", Shape{axis}}};
      return slice;
    }
    for (const std::int64_t value : {begin, end, axis})
      slice.inputs.push_back(flat_.add_constant(integer_list({value})));
    return slice;
  }

  bool scan(const Proto& node, Frame& frame) {
    const auto* body = subgraph(node, "body");
    const std::int64_t scanned = given(node, frame, "num_scan_inputs").value_or(onnx::AttributeProto()).i();
    const std::int64_t first = node.input_size() - scanned;
    if (body == nullptr || opset() < kLeastScanOpset || scanned <= 0 || first < 0 ||
        body->input_size() != node.input_size() ||
        body->output_size() < std::max<std::int64_t>(first, node.output_size())) {
      return false;
    }
    const std::size_t scans = body->output_size() - first;
    const Shape axes = for_each_scan(node, frame, "scan_input_axes", scanned);
    const Shape backwards = for_each_scan(node, frame, "scan_input_directions", scanned);
    Iterations state{{},
                     std::vector<Names>(scans),
                     for_each_scan(node, frame, "scan_output_axes", scans),
                     for_each_scan(node, frame, "scan_output_directions", scans)};
    if (std::ssize(axes) != scanned || std::ssize(backwards) != scanned || state.axes.size() != scans ||
        state.prepended.size() != scans) {
      return false;
    }
    const auto whole = [&](std::int64_t i) { return frame.flat_name(node.input(first + i)); };
    const std::int64_t length = ask_({whole(0), axes[0]}).value_or(0);
    for (std::int64_t i = 0; i < scanned; ++i) {
      if (length == 0 || ask_({whole(i), axes[i]}) != length) return false;
    }
    for (int i = 0; i < first; ++i) state.carried.push_back(frame.flat_name(node.input(i)));

    for (std::int64_t done = 0; done < length; ++done) {
      const bool is_rest = !has_room_for(done);
      Names inputs = state.carried;
      for (std::int64_t i = 0; i < scanned; ++i) {
        const bool is_backwards = backwards[i] != 0;
        const std::int64_t begin = is_backwards ? 0 : done;
        Node slice = is_rest ? rows_of(whole(i), axes[i], begin, begin + length - done)
                             : row_of(whole(i), axes[i], is_backwards ? length - 1 - done : done);
        slice.name = fmt::format("input{}@{}", i, done);
        inputs.push_back(flat_.add_part(node, frame, slice));
      }
      if (is_rest) {
        Proto rest = flat_.bound(node, frame);
        rest.mutable_input()->Assign(inputs.begin(), inputs.end());
        add_rest(node, frame, std::move(rest), done, state);
        break;
      }
      iterate(node, frame, done, inputs, state);
    }
    add_results(node, frame, state);
    return true;
  }

  const Model& model_;
  const OnnxDocument& document_;
  const FlatteningRules& rules_;
  FlatGraph flat_;
  Oracle ask_;
  Flattening result_;
  std::size_t repeated_nodes_ = 0;
  /// Iterations share them, as they do weights.
  std::map<const Proto*, std::string> constants_;
};

}  // namespace

bool has_control_flow(const Model& model) {
  const OnnxDocument* document = onnx_document(model);
  return document != nullptr && std::ranges::any_of(document->body.node(), [&](const Proto& node) {
           return is_operator(node, "If") || is_operator(node, "Loop") || is_operator(node, "Scan") ||
                  function_called(document->frame, node) != nullptr;
         });
}

Flattening flatten(const Model& model, const OracleMaker& make_oracle, FlatteningRules rules) {
  if (!has_control_flow(model) || rules.depth == 0) return {model};
  for (;;) {
    try {
      return Flattener(model, make_oracle, rules).flatten();
    } catch (const LostCourse& lost) {
      rules.whole.push_back(lost.place);
    }
  }
}

}  // namespace whydiff
