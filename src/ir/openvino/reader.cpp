#include "ir/openvino/reader.h"

#include <algorithm>
#include <filesystem>

#include "ir/openvino/document.h"
#include "ir/openvino/layers.h"
#include "ir/ordering.h"
#include "platform/folders.h"
#include "platform/guard.h"

namespace whydiff {
namespace {

using namespace openvino;

/// Earlier versions keep weights inside their layers, and OpenVINO itself no longer reads them.
constexpr int kLeastVersion = 10;
constexpr const char* kWeightsMark = "_prepares_weights";

/// A layer's id and the id of one of its ports.
using Port = std::pair<std::int64_t, std::int64_t>;

Port port_of(pugi::xml_node layer, pugi::xml_node port) {
  return {layer.attribute("id").as_llong(), port.attribute("id").as_llong()};
}

/// The first of a list split by commas, in which a backslash protects a comma.
std::string first_name(std::string_view list) {
  std::string name;
  for (const char letter : list) {
    const bool escaped = letter == ',' && name.ends_with('\\');
    if (letter == ',' && !escaped) break;
    if (escaped) name.pop_back();
    name += letter;
  }
  return name;
}

ValueInfo declaration(const std::string& name, pugi::xml_node port) {
  ValueInfo info{name, type_named(port.attribute("precision").value())};
  if (port.parent().parent().child("data").attribute("shape").value() == std::string_view("...")) return info;
  info.dimensions.emplace();
  for (const pugi::xml_node dimension : port.children("dim"))
    info.dimensions->push_back({dimension.text().as_llong(-1)});
  return info;
}

class Reader {
 public:
  Reader(const std::string& path, IrDocument& document)
      : path_(path), document_(document), net_(document.xml.child("net")), weights_(path) {}

  Graph read() {
    name_ports();
    std::vector<Layer> layers;
    for (const pugi::xml_node xml : net_.child("layers").children("layer")) {
      Layer layer = connected(xml);
      if (layer.type() == "Result") {
        if (layer.inputs.size() != 1) throw damaged(path_, xml, "must have one input");
        graph_.outputs.push_back(declaration(layer.inputs[0], ports_.at(layer.inputs[0])));
      } else if (layer.type() == "Parameter" || layer.type() == "Const") {
        add_source(layer);
      } else if (!layer.outputs.empty()) {
        layers.push_back(std::move(layer));
      }
    }
    for (const Layer& layer : layers) graph_.nodes.push_back(node_for(layer, {path_, graph_.initializers, read_}));
    for (const std::size_t former : sort_nodes(graph_.nodes, path_)) document_.layers.push_back(layers[former]);
    mark_weights();
    return std::move(graph_);
  }

 private:
  /// Names each output port, and each input port after the output that feeds it.
  void name_ports() {
    std::map<Port, std::string> outputs;
    // A tensor's own name counts for more than one that is taken from a layer.
    for (const bool has_names : {true, false}) {
      for (const pugi::xml_node layer : net_.child("layers").children("layer")) {
        for (const pugi::xml_node port : layer.child("output").children("port")) {
          std::string name = first_name(port.attribute("names").value());
          if (name.empty() == has_names) continue;
          if (name.empty()) name = layer.attribute("name").value();
          if (name.empty()) name = fmt::format("{}:{}", layer.attribute("type").value(), port_of(layer, port).first);
          if (ports_.contains(name)) name += fmt::format(":{}", port.attribute("id").value());
          while (!ports_.emplace(name, port).second) name += fmt::format(":{}", ports_.size());
          if (!outputs.emplace(port_of(layer, port), name).second)
            throw damaged(path_, layer, "has the id of another layer or port");
        }
      }
    }
    for (const pugi::xml_node edge : net_.child("edges").children("edge")) {
      const auto number = [&](const char* key) { return edge.attribute(key).as_llong(-1); };
      const auto source = outputs.find({number("from-layer"), number("from-port")});
      if (source == outputs.end()) continue;
      input_names_[{number("to-layer"), number("to-port")}] = source->second;
      read_.insert(source->second);
    }
    output_names_ = std::move(outputs);
  }

  Layer connected(pugi::xml_node xml) const {
    Layer layer{xml};
    for (const pugi::xml_node port : xml.child("input").children("port")) {
      const auto name = input_names_.find(port_of(xml, port));
      if (name == input_names_.end()) throw damaged(path_, xml, "is not connected");
      layer.inputs.push_back(name->second);
    }
    for (const pugi::xml_node port : xml.child("output").children("port"))
      layer.outputs.push_back(output_names_.at(port_of(xml, port)));
    if (layer.type() == "Result" && !layer.outputs.empty()) throw damaged(path_, xml, "cannot have an output");
    return layer;
  }

  void add_source(const Layer& layer) {
    if (!layer.inputs.empty() || layer.outputs.size() != 1)
      throw damaged(path_, layer.xml, "must have one output and no input");
    const std::string& name = layer.outputs[0];
    document_.sources[name] = layer;
    if (layer.type() == "Parameter") {
      ValueInfo& input = graph_.inputs.emplace_back(declaration(name, ports_.at(name)));
      if (!input.dtype) input.dtype = type_named(layer.data().attribute("element_type").value());
    } else if (const std::optional<Tensor> tensor = weights_.tensor_of(layer.xml)) {
      graph_.initializers[name] = *tensor;
    }
  }

  void mark_weights() {
    const Names outputs = names_of(graph_.outputs);
    NameSet prepared;
    const auto is_weight = [&](const std::string& name) {
      return graph_.initializers.contains(name) || prepared.contains(name);
    };
    for (Node& node : graph_.nodes) {
      const bool gives_output = std::ranges::find_first_of(node.outputs, outputs) != node.outputs.end();
      if (gives_output || !is_known(node) || !std::ranges::all_of(node.reads(), is_weight)) continue;
      node.attributes[kWeightsMark] = std::int64_t{1};
      prepared.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  const std::string& path_;
  IrDocument& document_;
  pugi::xml_node net_;
  Weights weights_;
  Graph graph_;
  /// The output port that makes each tensor.
  std::map<std::string, pugi::xml_node> ports_;
  std::map<Port, std::string> input_names_;
  std::map<Port, std::string> output_names_;
  NameSet read_;
};

}  // namespace

Model read_openvino_ir(const std::string& xml_path) {
  const auto document = std::make_shared<IrDocument>();
  const std::string text = File::open(xml_path).read_all();
  count_as_read(weights_path(xml_path));
  const bool parsed = document->xml.load_buffer(text.data(), text.size());
  const int version = document->xml.child("net").attribute("version").as_int(kLeastVersion);
  if (parsed && version < kLeastVersion) {
    throw Error("{} is IR of version {}, and whydiff reads {} and later. Convert the model again.", xml_path, version,
                kLeastVersion);
  }
  Graph graph = parsed ? Reader(xml_path, *document).read() : Graph{};
  if (graph.outputs.empty()) {
    throw Error("{} is not an OpenVINO IR model, or it is truncated. Convert or copy it again.", xml_path);
  }
  return {xml_path, ModelFormat::openvino_ir, std::move(graph), {{"", kOnnxOpset}}, {}, document};
}

std::string weights_path(const std::string& xml_path) {
  return absolute_path(xml_path).replace_extension(".bin").string();
}

bool prepares_weights(const Node& node) { return node.attributes.contains(kWeightsMark); }

}  // namespace whydiff
