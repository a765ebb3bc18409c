#include "ir/onnx/writer.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "core/error.h"
#include "ir/onnx/document.h"
#include "ir/onnx/editing.h"
#include "ir/onnx/labels.h"
#include "ir/onnx/tensor_proto.h"

namespace whydiff {
namespace {

/// Runtimes differ in where they seek the external data of a model in memory, so up to this size it is copied in.
constexpr std::size_t kMaxEmbeddedBytes = std::size_t{1} << 30;
/// The first version in which initializers need not be inputs; every runtime reads it.
constexpr int kSingleNodeIrVersion = 7;

/// Puts the weights that an excerpt uses into its graph for as long as this lives, without copying them.
class LentWeights {
 public:
  LentWeights(const onnx::GraphProto& from, const Graph& graph, const NameSet& used, onnx::GraphProto& to)
      : list_(*to.mutable_initializer()) {
    std::size_t total = 0;
    for (const auto& [name, tensor] : graph.initializers) total += used.contains(name) ? tensor.byte_size() : 0;
    std::vector<const onnx::TensorProto*> chosen;
    for (const auto& stored : from.initializer()) {
      if (!used.contains(stored.name())) continue;
      const auto tensor = graph.initializers.find(stored.name());
      const bool is_embedded = stored.data_location() == onnx::TensorProto::EXTERNAL && total <= kMaxEmbeddedBytes &&
                               tensor != graph.initializers.end();
      if (is_embedded) store_tensor(tensor->second, embedded_.emplace_back(stored));
      chosen.push_back(is_embedded ? &embedded_.back() : &stored);
    }
    for (const auto& stored : from.sparse_initializer()) {
      if (used.contains(stored.values().name())) *to.add_sparse_initializer() = stored;
    }
    list_.Reserve(static_cast<int>(chosen.size()));
    for (const onnx::TensorProto* weight : chosen)
      list_.UnsafeArenaAddAllocated(const_cast<onnx::TensorProto*>(weight));
  }
  LentWeights(const LentWeights&) = delete;
  LentWeights& operator=(const LentWeights&) = delete;
  ~LentWeights() { list_.UnsafeArenaExtractSubrange(0, list_.size(), nullptr); }

 private:
  google::protobuf::RepeatedPtrField<onnx::TensorProto>& list_;
  std::deque<onnx::TensorProto> embedded_;
};

class FileWriter final : public google::protobuf::io::CopyingOutputStream {
 public:
  explicit FileWriter(const File& file) : file_(file) {}

  bool Write(const void* bytes, int size) override {
    try {
      file_.write(std::exchange(end_, end_ + size), bytes, size);
    } catch (const Error&) {
      // Protobuf flushes in its destructors.
      failure = std::current_exception();
    }
    return !failure;
  }

  std::exception_ptr failure;

 private:
  const File& file_;
  std::int64_t end_ = 0;
};

/// The types of the values that whydiff holds as tensors although they are none: optional ones, and lists of maps.
std::map<std::string, onnx::TypeProto> container_types(const onnx::GraphProto& graph) {
  std::map<std::string, onnx::TypeProto> types;
  const auto note = [&](const std::string& name, const onnx::TypeProto& type) {
    if (type.has_optional_type() || type.has_sequence_type()) types[name] = type;
  };
  for (const auto& input : graph.input()) note(input.name(), input.type());
  for (const auto& node : graph.node()) {
    if (node.output_size() == 0) continue;
    if (is_operator(node, "Identity") && types.contains(input_of(node, 0))) {
      types[node.output(0)] = types.at(node.input(0));
    } else if (is_operator(node, "Optional")) {
      types[node.output(0)].mutable_optional_type();
    } else if (node.op_type() == "ZipMap") {
      auto& row = *types[node.output(0)].mutable_sequence_type()->mutable_elem_type()->mutable_map_type();
      const auto* strings = find_attribute(node, "classlabels_strings");
      row.set_key_type(strings != nullptr && strings->strings_size() > 0 ? onnx::TensorProto::STRING
                                                                         : onnx::TensorProto::INT64);
      row.mutable_value_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    }
    const int skipped = is_operator(node, "Loop") ? 1 : 0;
    for (const auto& attribute : node.attribute()) {
      for (int i = 0; i < std::min(node.output_size(), attribute.g().output_size() - skipped); ++i)
        note(node.output(i), attribute.g().output(i + skipped).type());
    }
  }
  return types;
}

/// Gives a type and a shape to the outputs that the model declares without.
void complete_outputs(const Graph& graph, const Excerpt& excerpt, onnx::GraphProto& edited) {
  std::map<std::string, ValueInfo> known;
  for (const auto* values : {&excerpt.declared, &graph.inputs}) {
    for (const ValueInfo& value : *values) known[value.name] = value;
  }
  const std::map<std::string, onnx::TypeProto> containers = container_types(edited);
  for (onnx::ValueInfoProto& output : *edited.mutable_output()) {
    const std::string name = output.name();
    if (graph.initializers.contains(name)) known[name] = declaration_of(name, graph.initializers.at(name));
    const bool is_bare = output.type().value_case() == onnx::TypeProto::VALUE_NOT_SET;
    const bool lacks_shape = output.type().has_tensor_type() && !output.type().tensor_type().has_shape();
    if (!known.contains(name) || !(is_bare || lacks_shape)) continue;
    declare(known.at(name), output);
    if (!is_bare || !containers.contains(name)) continue;
    onnx::TypeProto container = containers.at(name);
    if (container.has_optional_type() && !container.optional_type().has_elem_type())
      *container.mutable_optional_type()->mutable_elem_type() = output.type();
    *output.mutable_type() = container;
  }
}

}  // namespace

void declare(const ValueInfo& info, onnx::ValueInfoProto& proto) {
  proto.set_name(info.name);
  if (!info.dtype) return;
  auto* type = proto.mutable_type()->mutable_tensor_type();
  type->set_elem_type(static_cast<int>(*info.dtype));
  if (!info.dimensions) return;
  auto* shape = type->mutable_shape();
  for (const Dimension& dimension : *info.dimensions) {
    auto* stored = shape->add_dim();
    if (dimension.extent >= 0) stored->set_dim_value(dimension.extent);
  }
}

bool has_external_weights(const onnx::GraphProto& graph) {
  const auto is_external = [](const onnx::TensorProto& tensor) { return tensor.external_data_size() > 0; };
  return std::ranges::any_of(graph.initializer(), is_external) ||
         std::ranges::any_of(graph.node(), [&](const onnx::NodeProto& node) {
           return std::ranges::any_of(node.attribute(), [&](const onnx::AttributeProto& attribute) {
             return is_external(attribute.t()) || has_external_weights(attribute.g());
           });
         });
}

void save(const google::protobuf::MessageLite& message, const File& file) {
  constexpr int kBufferBytes = 1 << 18;
  FileWriter writer(file);
  google::protobuf::io::CopyingOutputStreamAdaptor stream(&writer, kBufferBytes);
  const bool is_whole = message.SerializeToZeroCopyStream(&stream) && stream.Flush();
  if (writer.failure) std::rethrow_exception(writer.failure);
  if (!is_whole) throw Error("the edited model passes protobuf's limit of 2 GB");
}

bool store_attribute(const Attribute& value, onnx::AttributeProto& proto) {
  using Kind = onnx::AttributeProto;
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    proto.set_type(Kind::INT);
    proto.set_i(*number);
  } else if (const auto* real = std::get_if<double>(&value)) {
    proto.set_type(Kind::FLOAT);
    proto.set_f(static_cast<float>(*real));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(Kind::STRING);
    proto.set_s(*text);
  } else if (const auto* numbers = std::get_if<std::vector<std::int64_t>>(&value)) {
    proto.set_type(Kind::INTS);
    proto.mutable_ints()->Add(numbers->begin(), numbers->end());
  } else if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    proto.set_type(Kind::FLOATS);
    proto.mutable_floats()->Add(reals->begin(), reals->end());
  } else if (const auto* texts = std::get_if<Names>(&value)) {
    proto.set_type(Kind::STRINGS);
    proto.mutable_strings()->Add(texts->begin(), texts->end());
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    proto.set_type(Kind::TENSOR);
    store_tensor(*tensor, *proto.mutable_t());
  }
  return proto.has_type();
}

WrittenExcerpt OnnxDocument::write(const Graph& graph, const Excerpt& excerpt, const File& file) const {
  onnx::ModelProto model = frame;
  onnx::GraphProto& edited = *model.mutable_graph();
  edited.set_name(body.name());
  NameSet used(excerpt.outputs.begin(), excerpt.outputs.end());
  NameSet computed;
  for (const std::size_t position : nodes_of(graph, excerpt)) {
    *edited.add_node() = body.node(stored_positions[position]);
    const Node& node = graph.nodes[position];
    for (const std::string& name : node.reads()) used.insert(name);
    computed.insert(node.outputs.begin(), node.outputs.end());
  }
  restore_classifiers(*this, edited);
  const LentWeights weights(body, graph, used, edited);

  Names fed = names_of(graph.inputs);
  std::erase_if(fed, [&](const std::string& name) { return !used.contains(name); });
  for (const auto& input : body.input()) {
    if (used.contains(input.name())) *edited.add_input() = input;
  }
  for (const ValueInfo& cut : excerpt.cuts) {
    // A node that is kept for one output also computes its others.
    if (!used.contains(cut.name) || computed.contains(cut.name)) continue;
    declare(cut, *edited.add_input());
    fed.push_back(cut.name);
  }

  std::map<std::string, const onnx::ValueInfoProto*> declared;
  for (const auto& info : body.value_info()) declared[info.name()] = &info;
  for (const auto& info : body.output()) declared[info.name()] = &info;
  for (const std::string& name : excerpt.outputs) {
    const auto known = declared.extract(name);
    auto* output = edited.add_output();
    output->set_name(name);
    if (known) *output = *known.mapped();
  }
  complete_outputs(graph, excerpt, edited);
  for (const auto& [name, info] : declared) {
    if (computed.contains(name)) *edited.add_value_info() = *info;
  }
  save(model, file);
  return {fed, has_external_weights(edited)};
}

bool write_single_node(const Node& node, const TensorMap& inputs, const Opsets& opsets, const File& file) {
  onnx::ModelProto model;
  model.set_ir_version(kSingleNodeIrVersion);
  for (const auto& [domain, version] : opsets) {
    auto* import = model.add_opset_import();
    import->set_domain(domain);
    import->set_version(version);
  }
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(node.op_type);
  onnx::NodeProto& stored = *graph.add_node();
  stored.set_name(node.name);
  stored.set_op_type(node.op_type);
  stored.set_domain(node.domain);
  stored.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  stored.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, value] : node.attributes) {
    auto* attribute = stored.add_attribute();
    attribute->set_name(name);
    if (!store_attribute(value, *attribute)) return false;
  }
  for (const auto& [name, tensor] : inputs) declare(declaration_of(name, tensor), *graph.add_input());
  for (const std::string& name : node.outputs) {
    if (!name.empty()) graph.add_output()->set_name(name);
  }
  save(model, file);
  return true;
}

ValueInfo declaration_of(const std::string& name, const Tensor& tensor) {
  std::vector<Dimension> dimensions;
  for (const std::int64_t extent : tensor.shape()) dimensions.push_back({extent});
  return {name, tensor.dtype(), dimensions};
}

}  // namespace whydiff
