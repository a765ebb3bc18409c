#include "ir/revision.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "ir/onnx/document.h"
#include "ir/onnx/labels.h"
#include "ir/onnx/tensor_proto.h"
#include "ir/openvino/writer.h"
#include "ir/read_model.h"
#include "platform/storage.h"

namespace whydiff {
namespace {

/// Shape inference cannot read external tensors, and those that it needs are smaller than this.
constexpr std::size_t kLeastExternalBytes = 1024;
/// Protobuf ends at 2 GiB.
constexpr std::size_t kMostEmbeddedBytes = 2'000'000'000;
/// ONNX asks for offsets that can be mapped.
constexpr std::int64_t kPageBytes = 4096;

const OnnxDocument& document_of(const Model& model) { return dynamic_cast<const OnnxDocument&>(*model.document); }

/// Visits the tensors in a node's attributes and subgraphs.
void for_each_tensor(const onnx::NodeProto& node, const std::function<void(const onnx::TensorProto&)>& visit) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_t()) visit(attribute.t());
    std::ranges::for_each(attribute.g().initializer(), visit);
    for (const auto& inner : attribute.g().node()) for_each_tensor(inner, visit);
  }
}

/// Adds the functions that the node calls, directly or not.
void add_functions(const onnx::ModelProto& from, const onnx::NodeProto& node, onnx::ModelProto& to) {
  const auto is_called = [&](const onnx::FunctionProto& function) {
    return function.name() == node.op_type() && function.domain() == node.domain();
  };
  const auto function = std::ranges::find_if(from.functions(), is_called);
  if (function != from.functions().end() && std::ranges::none_of(to.functions(), is_called)) {
    *to.add_functions() = *function;
    for (const auto& inner : function->node()) add_functions(from, inner, to);
  }
  for (const auto& attribute : node.attribute()) {
    for (const auto& inner : attribute.g().node()) add_functions(from, inner, to);
  }
}

void import_domain(const std::string& domain, onnx::ModelProto& model) {
  if (domain.empty() || std::ranges::count(model.opset_import(), domain, &onnx::OperatorSetIdProto::domain) > 0) return;
  onnx::OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain(domain);
  opset.set_version(1);
}

class RevisionWriter {
 public:
  RevisionWriter(const Model& original, const Revision& revision, const File* weights)
      : original_(original), document_(document_of(original)), revision_(revision), weights_(weights) {}

  void write(const File& file) {
    onnx::ModelProto model;
    if (revision_.is_whole) model = document_.frame;
    for (const std::string& key : revision_.marks) {
      auto& entry = *model.add_metadata_props();
      entry.set_key(key);
      entry.set_value("true");
    }
    model.set_ir_version(std::max(document_.frame.ir_version(), kLeastIrVersion));
    *model.mutable_opset_import() = document_.frame.opset_import();
    onnx::GraphProto& graph = *model.mutable_graph();
    graph.set_name(revision_.is_whole ? document_.body.name() : "excerpt");
    for (std::size_t i = 0; i < revision_.graph.nodes.size(); ++i) {
      add_node(revision_.graph.nodes[i], revision_.origins[i], *graph.add_node());
      add_functions(document_.frame, graph.node(static_cast<int>(i)), model);
      if (!revision_.origins[i]) import_domain(revision_.graph.nodes[i].domain, model);
    }
    add_initializers(graph);
    revision_.is_whole ? copy_declarations(graph) : add_declarations(graph);
    if (revision_.is_whole) restore_labels(document_, graph);
    save(model, file);
  }

 private:
  void add_node(const Node& node, std::optional<std::size_t> origin, onnx::NodeProto& stored) {
    if (origin) {
      const onnx::NodeProto& source = document_.body.node(static_cast<int>(document_.stored_positions[*origin]));
      // Exporters put stack traces and module paths in the other fields.
      if (revision_.is_whole) stored = source;
      *stored.mutable_attribute() = source.attribute();
    }
    stored.set_name(node.name);
    stored.set_op_type(node.op_type);
    if (!node.domain.empty()) stored.set_domain(node.domain);
    stored.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    stored.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, value] : node.attributes) {
      if (!std::holds_alternative<std::int64_t>(value) && !std::holds_alternative<Tensor>(value)) continue;
      const auto present = std::ranges::find(*stored.mutable_attribute(), name, &onnx::AttributeProto::name);
      onnx::AttributeProto& attribute = present == stored.attribute().end() ? *stored.add_attribute() : *present;
      attribute.Clear();
      attribute.set_name(name);
      store_attribute(value, attribute);
    }
    // The tensors belong to `stored`, which is not const.
    for_each_tensor(stored, [&](const onnx::TensorProto& tensor) { embed(const_cast<onnx::TensorProto&>(tensor)); });
  }

  void embed(onnx::TensorProto& proto) const {
    if (proto.data_location() != onnx::TensorProto::EXTERNAL) return;
    const std::optional<Tensor> tensor = tensor_from(proto, {original_.path, original_.document});
    if (!tensor)
      throw Error("{} keeps \"{}\" outside, in a type that whydiff cannot copy.", original_.path, proto.name());
    store_tensor(*tensor, proto);
  }

  void move_outside(onnx::TensorProto& proto) {
    const std::unique_ptr<std::string> bytes(proto.release_raw_data());
    const std::int64_t offset = (weights_->size() + kPageBytes - 1) / kPageBytes * kPageBytes;
    weights_->write(offset, bytes->data(), bytes->size());
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", std::filesystem::path(weights_->name()).filename().string()),
                                     {"offset", std::to_string(offset)},
                                     {"length", std::to_string(bytes->size())}}) {
      auto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  void add_initializers(onnx::GraphProto& graph) {
    for (const auto& [name, tensor] : revision_.graph.initializers) {
      onnx::TensorProto& stored = *graph.add_initializer();
      stored.set_name(name);
      store_tensor(tensor, stored);
      if (weights_ != nullptr && stored.raw_data().size() >= kLeastExternalBytes) move_outside(stored);
    }
    const Edges edges(revision_.graph);
    for (const auto& stored : document_.body.initializer()) {
      const bool is_held = original_.graph.initializers.contains(stored.name());
      const bool is_used = !edges.consumers(stored.name()).empty() || edges.is_output(stored.name());
      if (!is_held && is_used) embed(*graph.add_initializer() = stored);
    }
  }

  void add_declarations(onnx::GraphProto& graph) const {
    for (const ValueInfo& input : revision_.graph.inputs) declare(input, *graph.add_input());
    // Before that version, such inputs were constants all the same.
    if (document_.frame.ir_version() >= kLeastIrVersion) {
      for (const ValueInfo& input : revision_.graph.optional_inputs) declare(input, *graph.add_input());
    }
    for (const ValueInfo& output : revision_.graph.outputs) declare(output, *graph.add_output());
  }

  void copy_declarations(onnx::GraphProto& graph) const {
    const auto copy = [&](const onnx::ValueInfoProto& from, onnx::ValueInfoProto& to) {
      to = from;
      const auto type = revision_.retyped.find(from.name());
      if (type == revision_.retyped.end()) return;
      to.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(type->second));
    };
    graph.set_doc_string(document_.body.doc_string());
    for (const auto& input : document_.body.input()) {
      const bool is_weight = original_.graph.initializers.contains(input.name());
      const bool stays =
          revision_.graph.initializers.contains(input.name()) && document_.frame.ir_version() >= kLeastIrVersion;
      if (!is_weight || stays) copy(input, *graph.add_input());
    }
    *graph.mutable_output() = document_.body.output();
    const Edges edges(revision_.graph);
    for (const auto& value : document_.body.value_info()) {
      if (edges.producer(value.name())) copy(value, *graph.add_value_info());
    }
  }

  const Model& original_;
  const OnnxDocument& document_;
  const Revision& revision_;
  const File* weights_;
};

std::size_t bytes_of_weights(const Revision& revision) {
  std::size_t bytes = 0;
  for (const auto& [weight, tensor] : revision.graph.initializers) bytes += tensor.byte_size();
  return bytes;
}

}  // namespace

void Revision::add(Node node, std::optional<std::size_t> origin) {
  graph.nodes.push_back(std::move(node));
  origins.push_back(origin);
}

std::string write_revision(const Model& original, const Revision& revision, StagedOutput& folder,
                           const std::string& name) {
  if (original.format == ModelFormat::openvino_ir)
    return write_ir_revision(original, revision, folder, std::filesystem::path(name).stem().string());
  std::optional<File> weights;
  if (bytes_of_weights(revision) > kMostEmbeddedBytes || (revision.is_whole && !weight_files(original).empty()))
    weights = folder.create_member(name + ".data");
  const File file = folder.create_member(name);
  RevisionWriter(original, revision, weights ? &*weights : nullptr).write(file);
  return file.name();
}

ScratchModel::ScratchModel(const Model& original, const Revision& revision)
    : folder_(temporary_folder(bytes_of_weights(revision)) + "/model"),
      model(read_model(write_revision(original, revision, folder_, "model.onnx"))) {}

Model with_graph(const Model& original, Graph graph) {
  return {original.path, original.format, std::move(graph), original.opsets, original.functions};
}

void write_tensor_proto(const std::string& name, const Tensor& tensor, const File& file) {
  onnx::TensorProto proto;
  proto.set_name(name);
  store_tensor(tensor, proto);
  save(proto, file);
}

bool has_metadata(const Model& model, const std::string& key) {
  const auto* document = dynamic_cast<const OnnxDocument*>(model.document.get());
  return document != nullptr &&
         std::ranges::count(document->frame.metadata_props(), key, &onnx::StringStringEntryProto::key) > 0;
}

Names weight_files(const Model& model) {
  NameSet files;
  const auto note = [&](const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location")
        files.insert((std::filesystem::path(model.path).parent_path() / entry.value()).string());
    }
  };
  std::ranges::for_each(document_of(model).body.initializer(), note);
  for (const auto& node : document_of(model).body.node()) for_each_tensor(node, note);
  return {files.begin(), files.end()};
}

}  // namespace whydiff
