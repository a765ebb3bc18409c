#include "ir/openvino/reader.h"

#include <algorithm>
#include <filesystem>
#include <pugixml.hpp>
#include <sstream>

#include "core/error.h"
#include "ir/excerpt.h"
#include "ir/ordering.h"
#include "platform/guard.h"

namespace whydiff {
namespace {

/// A layer's id and the id of one of its ports.
using Port = std::pair<std::int64_t, std::int64_t>;

bool has_type(pugi::xml_node layer, std::string_view type) { return layer.attribute("type").value() == type; }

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
  std::string type = lower_case(port.attribute("precision").value());
  if (type.starts_with("fp")) type.erase(1, 1);
  std::vector<Dimension> dimensions;
  for (const pugi::xml_node dimension : port.children("dim")) dimensions.push_back({dimension.text().as_llong(-1)});
  return {name, dtype_named(type), dimensions};
}

class IrDocument final : public ModelDocument {
 public:
  /// Results are added and none is removed, so the excerpt's outputs must begin with the model's own.
  WrittenExcerpt write(const Graph& graph, const Excerpt& excerpt, const File& file) const override {
    pugi::xml_document edited;
    edited.reset(xml);
    pugi::xml_node layers = edited.child("net").child("layers");
    std::int64_t next_id = 0;
    for (const pugi::xml_node layer : layers) next_id = std::max<std::int64_t>(next_id, port_of(layer, {}).first + 1);
    for (std::size_t i = graph.outputs.size(); i < excerpt.outputs.size(); ++i, ++next_id) {
      const pugi::xml_node source = ports.at(excerpt.outputs[i]);
      pugi::xml_node result = layers.append_child("layer");
      result.append_attribute("id") = next_id;
      result.append_attribute("name") = fmt::format("whydiff_result_{}", next_id).c_str();
      result.append_attribute("type") = "Result";
      result.append_attribute("version") = "opset1";
      pugi::xml_node input = result.append_child("input").append_child("port");
      input.append_attribute("id") = 0;
      for (const pugi::xml_node dimension : source.children("dim")) input.append_copy(dimension);
      const Port from = port_of(source.parent().parent(), source);
      pugi::xml_node edge = edited.child("net").child("edges").append_child("edge");
      edge.append_attribute("from-layer") = from.first;
      edge.append_attribute("from-port") = from.second;
      edge.append_attribute("to-layer") = next_id;
      edge.append_attribute("to-port") = 0;
    }
    std::ostringstream stream;
    edited.save(stream);
    file.write(0, stream.view().data(), stream.view().size());
    return {names_of(graph.inputs)};
  }

  pugi::xml_document xml;
  /// The output port that makes each tensor.
  std::map<std::string, pugi::xml_node> ports;
};

/// Names each output port, and each input port after the output that feeds it.
std::map<Port, std::string> name_ports(IrDocument& document) {
  const pugi::xml_node net = document.xml.child("net");
  std::map<Port, std::string> names;
  for (const pugi::xml_node layer : net.child("layers")) {
    for (const pugi::xml_node port : layer.child("output")) {
      std::string name = first_name(port.attribute("names").value());
      if (name.empty()) name = layer.attribute("name").value();
      while (!document.ports.emplace(name, port).second) name += fmt::format(":{}", port.attribute("id").value());
      names[port_of(layer, port)] = name;
    }
  }
  for (const pugi::xml_node edge : net.child("edges")) {
    const auto number = [&](const char* key) { return edge.attribute(key).as_llong(); };
    names[{number("to-layer"), number("to-port")}] = names[{number("from-layer"), number("from-port")}];
  }
  return names;
}

void drop_weight_layers(Graph& graph) {
  const Graph whole = graph;
  const Edges edges(whole);
  const auto is_weight = [&](const std::string& name) { return edges.is_constant(name) && !edges.is_output(name); };
  std::erase_if(graph.nodes, [&](const Node& node) { return std::ranges::all_of(node.outputs, is_weight); });
  for (Node& node : graph.nodes) std::erase_if(node.inputs, is_weight);
}

}  // namespace

Model read_openvino_ir(const std::string& xml_path) {
  const auto document = std::make_shared<IrDocument>();
  const std::string text = File::open(xml_path).read_all();
  count_as_read(weights_path(xml_path));
  const bool parsed = document->xml.load_buffer(text.data(), text.size());
  std::map<Port, std::string> names = name_ports(*document);

  Model model{xml_path, ModelFormat::openvino_ir};
  for (const pugi::xml_node layer : document->xml.child("net").child("layers")) {
    Node node{layer.attribute("name").value(), layer.attribute("type").value(), "openvino"};
    for (const pugi::xml_node port : layer.child("input")) node.inputs.push_back(names[port_of(layer, port)]);
    for (const pugi::xml_node port : layer.child("output")) node.outputs.push_back(names[port_of(layer, port)]);
    const auto declared = [&](const Names& ends) {
      if (ends.empty() || ends[0].empty()) {
        throw Error("{} is not a valid model: layer \"{}\" is not connected. Convert it again.", xml_path, node.name);
      }
      return declaration(ends[0], document->ports.at(ends[0]));
    };
    if (has_type(layer, "Parameter")) {
      model.graph.inputs.push_back(declared(node.outputs));
    } else if (has_type(layer, "Result")) {
      model.graph.outputs.push_back(declared(node.inputs));
    } else {
      model.graph.nodes.push_back(std::move(node));
    }
  }
  if (!parsed || model.graph.outputs.empty()) {
    throw Error("{} is not an OpenVINO IR model, or it is truncated. Convert or copy it again.", xml_path);
  }
  sort_nodes(model.graph.nodes, xml_path);
  drop_weight_layers(model.graph);
  model.document = document;
  return model;
}

std::string weights_path(const std::string& xml_path) {
  return std::filesystem::absolute(xml_path).replace_extension(".bin");
}

}  // namespace whydiff
