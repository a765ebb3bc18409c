#include "ir/onnx/scopes.h"

#include "ir/onnx/document.h"
#include "ir/onnx/wire.h"

namespace whydiff {
namespace {

/// NodeProto's metadata_props is newer than the oldest schema that whydiff builds with.
constexpr std::uint64_t kMetadataField = 9;

/// The exporter that builds on torch.export lists each node's modules and then its own name: ['', 'a', 'a.b', 'relu'].
std::string module_in_metadata(const Model& model, std::size_t node) {
  const auto* document = dynamic_cast<const OnnxDocument*>(model.document.get());
  if (document == nullptr) return "";
  const onnx::NodeProto& proto = document->body.node(static_cast<int>(document->stored_positions.at(node)));
  std::string module;
  for_each_field(proto.SerializeAsString(), model.path, [&](const Field& field) {
    onnx::StringStringEntryProto entry;
    if (field.number != kMetadataField || !entry.ParseFromString(std::string(field.bytes))) return;
    const Names pieces = split(entry.value(), '\'');
    if (entry.key() == "pkg.torch.onnx.name_scopes" && pieces.size() >= 5) module = pieces[pieces.size() - 4];
  });
  return module;
}

/// The tracing exporter names a node /a/b.0/conv/Conv, where a numbered module repeats its parent's name.
std::string module_in_name(const std::string& name) {
  Names scopes = split(name, '/');
  if (!name.starts_with('/') || scopes.size() < 3) return "";
  Names path;
  for (std::size_t i = 1; i + 1 < scopes.size(); ++i) {
    if (!path.empty() && scopes[i].starts_with(path.back() + '.')) path.pop_back();
    path.push_back(scopes[i]);
  }
  return joined(path, ".");
}

}  // namespace

bool was_made_in(const Model& model, std::size_t node, const std::string& module) {
  return module == module_in_name(model.graph.nodes[node].name) || module == module_in_metadata(model, node);
}

}  // namespace whydiff
