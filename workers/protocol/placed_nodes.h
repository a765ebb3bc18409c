#pragma once

#include <sstream>
#include <string>
#include <vector>

// A list of nodes in one setting. Each field ends with a NUL, which is the one character that no name can hold.

namespace whydiff::protocol {

/// A node as the runtime calls it, after its own edits.
struct PlacedNode {
  std::string provider;
  std::string op_type;
  std::string name;
};

inline void add_node(const PlacedNode& node, std::string& list) {
  for (const std::string* field : {&node.provider, &node.op_type, &node.name}) list.append(*field).push_back('\0');
}

inline std::vector<PlacedNode> nodes_in(const std::string& list) {
  std::vector<PlacedNode> nodes;
  std::istringstream fields(list);
  const auto read = [&](std::string& field) { return static_cast<bool>(std::getline(fields, field, '\0')); };
  for (PlacedNode node; read(node.provider) && read(node.op_type) && read(node.name);) nodes.push_back(node);
  return nodes;
}

}  // namespace whydiff::protocol
