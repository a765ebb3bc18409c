#include "ir/openvino/writer.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "ir/edges.h"
#include "ir/onnx/packing.h"
#include "ir/openvino/document.h"

namespace whydiff {
namespace {

using namespace openvino;

/// So that a mapped weight is aligned, whatever its type.
constexpr std::int64_t kAlignment = 8;

const IrDocument& ir_document_of(const Model& model) { return dynamic_cast<const IrDocument&>(*model.document); }

void set(pugi::xml_node node, const char* key, const std::string& value) {
  (node.attribute(key).empty() ? node.append_attribute(key) : node.attribute(key)).set_value(value.c_str());
}

std::string escaped(const std::string& name) { return joined(split(name, ','), "\\,"); }

/// "FP32" for f32.
std::string precision_of(DType type) {
  std::string text = type == DType::boolean ? "bool" : element_type_of(type);
  if (type == DType::f16 || type == DType::f32 || type == DType::f64) text.insert(1, "p");
  for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
  return text;
}

/// A new file, to which layers are added in execution order.
class Net {
 public:
  explicit Net(const IrDocument& original, bool keeps_metadata) {
    const pugi::xml_node from = original.xml.child("net");
    pugi::xml_node net = xml_.append_child("net");
    set(net, "name", "excerpt");
    net.append_copy(from.attribute("version"));
    layers_ = net.append_child("layers");
    edges_ = net.append_child("edges");
    // It may hold settings for the runtime.
    if (keeps_metadata) net.append_copy(from.child("rt_info"));
  }

  bool has(const std::string& tensor) const { return ports_.contains(tensor); }

  /// Its inputs must be there already.
  pugi::xml_node add(const Layer& layer) { return connect(layers_.append_copy(layer.xml), layer); }

  /// A Parameter or a Const. Gives its attributes.
  pugi::xml_node add_source(const char* type, const ValueInfo& value) {
    if (!value.dtype) throw Error("whydiff cannot declare \"{}\" in OpenVINO's IR.", value.name);
    pugi::xml_node layer = new_layer(value.name, type);
    pugi::xml_node data = layer.append_child("data");
    pugi::xml_node port = layer.append_child("output").append_child("port");
    set(port, "id", "0");
    set(port, "precision", precision_of(*value.dtype));
    Names extents;
    for (const Dimension& axis : value.dimensions.value_or(std::vector<Dimension>{})) {
      port.append_child("dim").text() = axis.extent;
      extents.push_back(axis.extent < 0 ? "?" : std::to_string(axis.extent));
    }
    set(data, "shape", value.dimensions ? joined(extents, ",") : "...");
    set(data, "element_type", element_type_of(*value.dtype));
    connect(layer, {layer, {}, {value.name}});
    return data;
  }

  void add_result(const std::string& tensor) {
    pugi::xml_node layer = new_layer(fmt::format("{}/result_{}", tensor, next_id_), "Result");
    set(layer.append_child("input").append_child("port"), "id", "0");
    connect(layer, {layer, {tensor}});
  }

  void save(const File& file) const {
    std::ostringstream stream;
    xml_.save(stream);
    file.write(0, stream.view().data(), stream.view().size());
  }

 private:
  pugi::xml_node new_layer(const std::string& name, const char* type) {
    pugi::xml_node layer = layers_.append_child("layer");
    for (const auto& [key, value] :
         {std::pair("id", ""), {"name", name.c_str()}, {"type", type}, {"version", "opset1"}})
      set(layer, key, value);
    return layer;
  }

  pugi::xml_node connect(pugi::xml_node xml, const Layer& layer) {
    set(xml, "id", std::to_string(next_id_++));
    auto input = layer.inputs.begin();
    for (pugi::xml_node port : xml.child("input").children("port")) {
      const pugi::xml_node source = ports_.at(*input++);
      while (port.remove_child("dim")) {
      }
      for (const pugi::xml_node dimension : source.children("dim")) port.append_copy(dimension);
      pugi::xml_node edge = edges_.append_child("edge");
      set(edge, "from-layer", source.parent().parent().attribute("id").value());
      set(edge, "from-port", source.attribute("id").value());
      set(edge, "to-layer", xml.attribute("id").value());
      set(edge, "to-port", port.attribute("id").value());
    }
    auto output = layer.outputs.begin();
    for (const pugi::xml_node port : xml.child("output").children("port")) {
      set(port, "names", escaped(*output));
      // A tensor that was cut stays an input, even if its layer is kept for another output.
      if (!ports_.emplace(*output++, port).second) pugi::xml_node(port).remove_attribute("names");
    }
    return xml;
  }

  pugi::xml_document xml_;
  pugi::xml_node layers_;
  pugi::xml_node edges_;
  std::int64_t next_id_ = 0;
  /// The output port that makes each tensor.
  std::map<std::string, pugi::xml_node> ports_;
};

class IrRevisionWriter {
 public:
  IrRevisionWriter(const Model& original, const Graph& graph, File weights)
      : document_(ir_document_of(original)),
        graph_(graph),
        original_weights_(original.path),
        weights_(std::move(weights)),
        net_(document_, false) {}

  void write(const std::vector<std::optional<std::size_t>>& origins, const File& file) {
    for (const ValueInfo& input : graph_.inputs) net_.add_source("Parameter", input);
    for (const std::optional<std::size_t> origin : origins) {
      const Layer& layer = document_.layers.at(origin.value());
      for (const std::string& name : layer.inputs) add_constant(name);
      pugi::xml_node xml = net_.add(layer);
      // It holds the names of the layers that were fused into this one.
      xml.child("rt_info").remove_child(xml.child("rt_info").find_child_by_attribute("name", "fused_names"));
      // The tensors may have been made smaller, and a runtime works the shapes out again.
      for (const pugi::xml_node port : xml.child("output")) {
        for (const pugi::xml_node dimension : port.children("dim")) dimension.text() = -1;
      }
      copy_weights(xml);
    }
    for (const ValueInfo& output : graph_.outputs) net_.add_result(output.name);
    net_.save(file);
  }

 private:
  void store(const std::byte* bytes, std::size_t size, pugi::xml_node data) {
    const std::int64_t offset = size == 0 ? 0 : (weights_.size() + kAlignment - 1) / kAlignment * kAlignment;
    weights_.write(offset, bytes, size);
    set(data, "offset", std::to_string(offset));
    set(data, "size", std::to_string(size));
  }

  /// Of a Const, or of those in the layer's bodies.
  void copy_weights(pugi::xml_node layer) {
    for (const pugi::xpath_node found : layer.select_nodes("descendant-or-self::layer[@type='Const']")) {
      const auto [bytes, size] = original_weights_.bytes_of(found.node());
      store(bytes.get(), size, found.node().child("data"));
    }
  }

  void add_constant(const std::string& name) {
    if (net_.has(name)) return;
    const auto given = graph_.initializers.find(name);
    if (given == graph_.initializers.end()) {
      // The node has it as an attribute, or whydiff does not hold its type.
      copy_weights(net_.add(document_.sources.at(name)));
      return;
    }
    ValueInfo value{name, given->second.dtype(), std::vector<Dimension>{}};
    for (const std::int64_t extent : given->second.shape()) value.dimensions->push_back({extent});
    const Tensor bytes = packed(given->second);
    store(bytes.data(), bytes.byte_size(), net_.add_source("Const", value));
  }

  const IrDocument& document_;
  const Graph& graph_;
  Weights original_weights_;
  File weights_;
  Net net_;
};

}  // namespace

WrittenExcerpt IrDocument::write(const Graph& graph, const Excerpt& excerpt, const File& file) const {
  const NodeList nodes = nodes_of(graph, excerpt);
  NameSet used(excerpt.outputs.begin(), excerpt.outputs.end());
  for (const std::size_t position : nodes) used.insert(layers[position].inputs.begin(), layers[position].inputs.end());

  Net net(*this, true);
  WrittenExcerpt written;
  for (const ValueInfo& input : graph.inputs) {
    // A cut of the same name declares it anew.
    if (!used.contains(input.name) || std::ranges::count(excerpt.cuts, input.name, &ValueInfo::name) > 0) continue;
    net.add(sources.at(input.name));
    written.inputs.push_back(input.name);
  }
  for (const ValueInfo& cut : excerpt.cuts) {
    if (!used.contains(cut.name) || net.has(cut.name)) continue;
    net.add_source("Parameter", cut);
    written.inputs.push_back(cut.name);
  }
  for (const std::string& name : used) {
    if (!net.has(name) && sources.contains(name)) net.add(sources.at(name));
  }
  for (const std::size_t position : nodes) net.add(layers[position]);
  for (const std::string& name : excerpt.outputs) net.add_result(name);
  net.save(file);
  return written;
}

std::string write_ir_revision(const Model& original, const Revision& revision, StagedOutput& folder,
                              const std::string& name) {
  const File file = folder.create_member(name + ".xml");
  IrRevisionWriter(original, revision.graph, folder.create_member(name + ".bin")).write(revision.origins, file);
  return file.name();
}

Node as_in_file(const Model& model, std::size_t position) {
  const Layer& layer = ir_document_of(model).layers.at(position);
  Node node{layer.name(), std::string(layer.type()), "", layer.inputs, layer.outputs};
  node.attributes["version"] = std::string(layer.xml.attribute("version").value());
  for (const pugi::xml_attribute attribute : layer.data().attributes()) {
    const std::string value = attribute.value();
    node.attributes[attribute.name()] = value.find(',') == std::string::npos ? value : "[" + value + "]";
  }
  return node;
}

}  // namespace whydiff
