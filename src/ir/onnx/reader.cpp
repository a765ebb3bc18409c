#include "ir/onnx/reader.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.h"
#include "ir/onnx/editing.h"
#include "ir/onnx/labels.h"
#include "ir/onnx/tensor_proto.h"
#include "ir/onnx/wire.h"
#include "ir/ordering.h"

namespace whydiff {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

class FileReader final : public google::protobuf::io::CopyingInputStream {
 public:
  explicit FileReader(const File& file) : file_(file), size_(file.size()) {}

  int Read(void* room, int most) override {
    const auto count = static_cast<int>(std::min<std::int64_t>(most, size_ - done_));
    file_.read(std::exchange(done_, done_ + count), room, count);
    return count;
  }

 private:
  const File& file_;
  std::int64_t size_;
  std::int64_t done_ = 0;
};

bool parse(const std::string& path, google::protobuf::MessageLite& message) {
  constexpr int kBufferBytes = 1 << 16;
  const File file = File::open(path);
  FileReader reader(file);
  google::protobuf::io::CopyingInputStreamAdaptor stream(&reader, kBufferBytes);
  return file.size() <= std::numeric_limits<int>::max() && message.ParseFromZeroCopyStream(&stream);
}

std::string domain_of(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets opsets_from(const Repeated<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& entry : imports) opsets[domain_of(entry.domain())] = entry.version();
  return opsets;
}

ValueInfo info_from(const onnx::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  ValueInfo info{proto.name(), dtype_from_onnx(type.elem_type())};
  if (!type.has_shape()) return info;
  info.dimensions.emplace();
  for (const auto& dimension : type.shape().dim()) {
    info.dimensions->push_back({dimension.has_dim_value() ? dimension.dim_value() : -1, dimension.dim_param()});
  }
  return info;
}

/// The names that a graph reads and does not define.
Names free_names(const Graph& graph, const NameSet& also_defined) {
  NameSet seen = also_defined;
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) seen.insert(name);
  for (const Node& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  Names names;
  const auto note = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const Node& node : graph.nodes) std::ranges::for_each(node.reads(), note);
  std::ranges::for_each(names_of(graph.outputs), note);
  return names;
}

NameSet initializer_names(const onnx::GraphProto& proto) {
  NameSet names;
  for (const auto& tensor : proto.initializer()) names.insert(tensor.name());
  for (const auto& tensor : proto.sparse_initializer()) names.insert(tensor.values().name());
  return names;
}

class Converter {
 public:
  explicit Converter(ProtoContext context) : context_(std::move(context)) {}

  Graph graph(const onnx::GraphProto& proto, NodeList* stored_positions = nullptr) const {
    Graph graph;
    for (const auto& stored : proto.initializer()) {
      if (auto tensor = tensor_from(stored, context_)) graph.initializers[stored.name()] = *tensor;
    }
    for (const auto& stored : proto.sparse_initializer()) {
      if (auto tensor = tensor_from(stored, context_)) graph.initializers[stored.values().name()] = *tensor;
    }
    const NameSet initialized = initializer_names(proto);
    for (const auto& input : proto.input()) {
      (initialized.contains(input.name()) ? graph.optional_inputs : graph.inputs).push_back(info_from(input));
    }
    for (const auto& output : proto.output()) graph.outputs.push_back(info_from(output));
    for (const auto& stored : proto.node()) graph.nodes.push_back(node(stored));
    NodeList order = sort_nodes(graph.nodes, context_.path);
    if (stored_positions != nullptr) *stored_positions = std::move(order);
    return graph;
  }

  Function function(const onnx::FunctionProto& proto) const {
    Function function{{}, opsets_from(proto.opset_import())};
    for (const auto& name : proto.input()) function.body.inputs.push_back({name});
    for (const auto& name : proto.output()) function.body.outputs.push_back({name});
    for (const auto& stored : proto.node()) function.body.nodes.push_back(node(stored));
    sort_nodes(function.body.nodes, context_.path);
    // Defaults (field 11) are newer than Debian's schema, so they are picked from the wire form.
    constexpr int kDefaultsField = 11;
    for_each_field(proto.SerializeAsString(), context_.path, [&](const Field& field) {
      const auto stored = std::make_shared<onnx::AttributeProto>();
      if (field.number == kDefaultsField && !field.is_varint && stored->ParseFromString(std::string(field.bytes))) {
        function.defaults[stored->name()] = Converter({context_.path, stored}).attribute(*stored);
      }
    });
    return function;
  }

  Node node(const onnx::NodeProto& proto) const {
    Node node{name_of(proto),
              proto.op_type(),
              domain_of(proto.domain()),
              {proto.input().begin(), proto.input().end()},
              {proto.output().begin(), proto.output().end()}};
    for (const auto& stored : proto.attribute()) {
      const Attribute& value = node.attributes[stored.name()] = attribute(stored);
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value)) {
        const Names outer = free_names(**subgraph, initializer_names(stored.g()));
        node.captures.insert(node.captures.end(), outer.begin(), outer.end());
      }
    }
    return node;
  }

 private:
  Attribute attribute(const onnx::AttributeProto& proto) const {
    using Kind = onnx::AttributeProto;
    if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
    const auto held = [](std::optional<Tensor> tensor) { return tensor ? Attribute(*tensor) : Attribute(); };
    switch (proto.type()) {
      case Kind::INT: return std::int64_t{proto.i()};
      case Kind::FLOAT: return double{proto.f()};
      case Kind::STRING: return proto.s();
      case Kind::INTS: return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
      case Kind::FLOATS: return std::vector<double>(proto.floats().begin(), proto.floats().end());
      case Kind::STRINGS: return Names(proto.strings().begin(), proto.strings().end());
      case Kind::TENSOR: return held(tensor_from(proto.t(), context_));
      case Kind::SPARSE_TENSOR: return held(tensor_from(proto.sparse_tensor(), context_));
      case Kind::GRAPH: return std::make_shared<const Graph>(graph(proto.g()));
      default: return {};
    }
  }

  ProtoContext context_;
};

}  // namespace

Model read_onnx(const std::string& path) {
  const auto document = std::make_shared<OnnxDocument>();
  if (!parse(path, document->frame) || !document->frame.has_graph()) {
    throw Error(
        "{} is not an ONNX model, or it is truncated. Check that it was copied or downloaded whole, and that it "
        "is not a Git LFS pointer.",
        path);
  }
  document->body.Swap(document->frame.mutable_graph());
  number_labels(*document);
  return model_from(path, document);
}

Node node_from(const onnx::NodeProto& proto, const std::string& path, std::shared_ptr<const void> owner) {
  return Converter({path, std::move(owner)}).node(proto);
}

NodeList execution_order(const Repeated<onnx::NodeProto>& nodes, const std::string& path) {
  std::vector<Node> converted;
  for (const auto& stored : nodes) converted.push_back(node_from(stored, path, nullptr));
  return sort_nodes(converted, path);
}

Model model_from(const std::string& path, const std::shared_ptr<OnnxDocument>& document) {
  const Converter converter({path, document});
  Model model{path, ModelFormat::onnx, converter.graph(document->body, &document->stored_positions),
              opsets_from(document->frame.opset_import())};
  for (const auto& stored : document->frame.functions()) {
    model.functions[{domain_of(stored.domain()), stored.name()}] = converter.function(stored);
  }
  model.document = document;

  if (const Names missing = free_names(model.graph, initializer_names(document->body)); !missing.empty()) {
    throw Error("{} is not a valid model: nothing computes \"{}\". Export it again.", path, missing.front());
  }
  if (model.graph.outputs.empty() || model.opsets.empty()) {
    throw Error("{} is not a valid model: it declares no {}. Export it again.", path,
                model.opsets.empty() ? "operator set" : "outputs");
  }
  return model;
}

std::optional<Tensor> read_tensor_proto(const std::string& path) {
  const auto proto = std::make_shared<onnx::TensorProto>();
  if (!parse(path, *proto)) throw Error("{} is not an ONNX tensor, or it is truncated. Copy it again.", path);
  return tensor_from(*proto, {path, proto});
}

}  // namespace whydiff
