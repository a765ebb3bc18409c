#pragma once

#include <map>
#include <memory>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "ir/excerpt.h"

namespace whydiff::openvino {

/// A layer of the file, with the names of the tensors at its ports.
struct Layer {
  pugi::xml_node xml;
  Names inputs;
  Names outputs;

  std::string name() const { return xml.attribute("name").value(); }
  std::string_view type() const { return xml.attribute("type").value(); }
  pugi::xml_node data() const { return xml.child("data"); }
};

/// The .bin file, which is mapped when the first weight is asked for.
class Weights {
 public:
  explicit Weights(std::string xml_path) : xml_path_(std::move(xml_path)) {}

  /// The bytes of a Const layer, and their number.
  std::pair<std::shared_ptr<const std::byte>, std::size_t> bytes_of(pugi::xml_node constant);
  /// Nothing for a type that whydiff does not hold.
  std::optional<Tensor> tensor_of(pugi::xml_node constant);

 private:
  std::string xml_path_;
  std::shared_ptr<const std::byte> mapped_;
  std::int64_t size_ = -1;
};

class IrDocument final : public ModelDocument {
 public:
  /// The excerpt reads the original's .bin file.
  WrittenExcerpt write(const Graph& graph, const Excerpt& excerpt, const File& file) const override;

  pugi::xml_document xml;
  /// For each node of the graph.
  std::vector<Layer> layers;
  /// The Parameter and Const layers, by the tensor that they give.
  std::map<std::string, Layer> sources;
};

Error damaged(const std::string& path, pugi::xml_node layer, std::string_view what);

/// Nothing unless the whole text is one number.
std::optional<std::int64_t> integer_in(std::string_view text);
/// The parts of a list split by commas, without spaces. An empty text has none.
Names items_in(std::string_view list);
std::optional<Shape> integers_in(std::string_view list);

/// Takes an element type ("f32") or a port's precision ("FP32"). Nothing for one that whydiff does not hold.
std::optional<DType> type_named(std::string_view name);
std::string element_type_of(DType type);

}  // namespace whydiff::openvino
