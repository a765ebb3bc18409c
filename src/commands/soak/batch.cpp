#include "commands/soak/batch.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "core/error.h"
#include "exact/traits.h"
#include "ir/edges.h"
#include "ir/read_model.h"

namespace whydiff {
namespace {

/// As for made-up inputs.
constexpr std::int64_t kMostValues = std::int64_t{1} << 30;

bool is_fixed(const ValueInfo& input) { return input.dimensions && input.dimensions->front().extent >= 0; }

/// A scalar has no batch axis, and nor has a vector of a fixed length.
bool has_batch_axis(const ValueInfo& input, const Tensor& tensor) {
  return tensor.shape().size() > 1 || (tensor.shape().size() == 1 && !is_fixed(input));
}

Tensor stacked(const std::vector<Case>& cases, std::size_t first, const std::string& name, int size) {
  const Tensor& head = cases[first].inputs.at(name);
  if (head.size() > kMostValues / size) {
    throw Error("with --batch {}, the input \"{}\" would pass 2^30 values. Give a smaller batch.", size, name);
  }
  Shape shape = head.shape();
  shape[0] = size;
  Tensor result = Tensor::uninitialized(head.dtype(), shape);
  for (int row = 0; row < size; ++row) {
    const Tensor& part = cases[(first + row) % cases.size()].inputs.at(name);
    if (part.shape() != head.shape()) {
      throw Error("--batch cannot stack samples whose \"{}\" is {} and {}. Pad them to one shape.", name,
                  shape_text(head.shape()), shape_text(part.shape()));
    }
    std::copy_n(part.data(), part.byte_size(), result.writable_data() + row * part.byte_size());
  }
  return result;
}

/// Exporters also write the batch into the shapes that they ask of nodes.
void rebatch_shapes(const Graph& original, int size, onnx::GraphProto& graph) {
  const Edges edges(original);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    const std::optional<std::size_t> position = node.output().empty() ? std::nullopt : edges.producer(node.output(0));
    const std::optional<std::size_t> input =
        position ? traits::result_shape_input(original.nodes[*position]) : std::nullopt;
    if (!input || edges.is_constant(node.input(0))) continue;
    const std::optional<std::size_t> maker = edges.producer(node.input(*input));
    const auto stored = original.initializers.find(node.input(*input));
    const Tensor* target = stored != original.initializers.end() ? &stored->second : nullptr;
    if (maker && traits::is_constant(original.nodes[*maker])) target = original.nodes[*maker].find<Tensor>("value");
    if (target == nullptr || target->size() < 2 || target->at(0) != 1) continue;
    onnx::TensorProto& shape = *graph.add_initializer();
    shape.set_name(fmt::format("{}.batch{}", node.output(0), size));
    shape.set_data_type(onnx::TensorProto::INT64);
    shape.add_dims(target->size());
    for (std::int64_t axis = 0; axis < target->size(); ++axis) {
      shape.add_int64_data(axis == 0 ? size : static_cast<std::int64_t>(target->at(axis)));
    }
    node.set_input(*input, shape.name());
  }
}

void rebatch(Workload& workload, const NameSet& inputs, int size) {
  const Model& model = workload.model;
  if (model.format != ModelFormat::onnx) {
    throw Error("{} has a fixed batch of 1. For --batch {}, convert it with that batch or a dynamic one.", model.path,
                size);
  }
  const File content = File::in_memory("edited model");
  const WrittenExcerpt written = model.document->write(model.graph, {names_of(model.graph.outputs)}, content);
  onnx::ModelProto proto;
  proto.ParseFromString(content.read_all());
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.clear_value_info();
  rebatch_shapes(model.graph, size, graph);
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    if (!inputs.contains(input.name())) continue;
    input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_value(size);
  }
  for (onnx::ValueInfoProto& output : *graph.mutable_output()) {
    if (output.type().has_tensor_type()) output.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  const std::string bytes = proto.SerializeAsString();
  content.clear();
  content.write(0, bytes.data(), bytes.size());
  workload.rebatched = std::make_unique<EditedCopy>(content, ".onnx", written.has_external_weights ? model.path : "");
  workload.model = read_model(workload.rebatched->path());
}

}  // namespace

void make_batches(Workload& workload, int size, Facts& notes) {
  Names to_stack;
  NameSet to_declare;
  bool has_that_batch = size == 1;
  std::string other;
  for (const ValueInfo& input : workload.model.graph.inputs) {
    const Tensor& tensor = workload.cases[0].inputs.at(input.name);
    if (!has_batch_axis(input, tensor)) continue;
    if (tensor.shape()[0] == size) {
      has_that_batch = true;
    } else if (tensor.shape()[0] == 1) {
      to_stack.push_back(input.name);
      if (is_fixed(input)) to_declare.insert(input.name);
    } else if (other.empty()) {
      other = fmt::format(": \"{}\" is {}", input.name, shape_text(tensor.shape()));
    }
  }
  // Beside an input that has the batch already, one of a single row is meant to be broadcast.
  if (has_that_batch) return;
  if (to_stack.empty()) {
    throw Error("--batch {} needs an input of {} whose first axis is 1 or {}{}. Leave it out, or give such inputs.",
                size, workload.path, size, other);
  }
  std::vector<Case> batches = workload.cases;
  for (std::size_t i = 0; i < batches.size(); ++i) {
    batches[i].origin = {};
    for (const std::string& name : to_stack) batches[i].inputs[name] = stacked(workload.cases, i, name, size);
  }
  workload.cases = std::move(batches);
  if (to_declare.empty()) return;
  rebatch(workload, to_declare, size);
  notes.emplace_back(SoakFact{soak_facts::Rebatched{workload.path, size}});
}

}  // namespace whydiff
