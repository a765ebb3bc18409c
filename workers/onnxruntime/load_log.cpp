#include "onnxruntime/load_log.h"

#include <algorithm>

#include "onnxruntime/providers.h"

namespace whydiff::worker {
namespace {

/// Empty if either mark is absent.
std::string between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  const std::size_t end = start == std::string_view::npos ? start : text.find(after, start + before.size());
  if (end == std::string_view::npos) return "";
  return std::string(text.substr(start + before.size(), end - start - before.size()));
}

void append(std::string& list, char separator, const std::string& item) {
  if (!list.empty()) list += separator;
  list += item;
}

}  // namespace

void LoadLog::read(std::string_view line) {
  const std::lock_guard lock(mutex_);
  if (!providers_.empty() && providers_.back().unread > 0 && line.starts_with("  ")) return read_node(line);
  const std::string pass = between(line, "GraphTransformer ", " modified:");
  if (!pass.empty() && std::ranges::find(passes_, pass) == passes_.end()) passes_.push_back(pass);
  // " All nodes placed on [X]. Number of nodes: 3", or for each provider " Node(s) placed on [X]. Number of nodes: 3".
  const std::string provider = between(line, "placed on [", "]. Number of nodes: ");
  if (provider.empty()) return;
  const std::int64_t count = std::strtoll(std::string(line.substr(line.rfind(' '))).c_str(), nullptr, 10);
  providers_.push_back({short_name(provider), count, {}, line.find("Node(s)") == std::string_view::npos ? 0 : count});
}

/// "  Relu (name)".
void LoadLog::read_node(std::string_view line) {
  Provider& provider = providers_.back();
  --provider.unread;
  const std::string op_type = between(line, "  ", " (");
  const std::size_t start = line.find(" (") + 2;
  const std::string name(line.substr(start, line.size() - start - 1));
  // Copies between two providers, and casts for one that lacks f16, are no work of the model's.
  if (op_type == "MemcpyFromHost" || op_type == "MemcpyToHost" || name.starts_with("InsertedPrecisionFreeCast_")) {
    --provider.count;
    return;
  }
  provider.nodes.push_back({provider.name, op_type, name});
}

void LoadLog::clear() {
  const std::lock_guard lock(mutex_);
  passes_.clear();
  providers_.clear();
}

std::vector<std::string> LoadLog::passes() {
  const std::lock_guard lock(mutex_);
  return passes_;
}

protocol::Settings LoadLog::placement(const std::string& asked, const std::string& hardware) {
  const std::lock_guard lock(mutex_);
  protocol::Settings facts{{"asked", asked}};
  std::int64_t own = 0;
  for (const Provider& provider : providers_) {
    if (provider.count == 0) continue;
    for (const protocol::PlacedNode& node : provider.nodes) protocol::add_node(node, facts["placed"]);
    if (provider.name == asked) {
      own += provider.count;
    } else {
      append(facts["others"], '\n', provider.name);
    }
  }
  std::string& device = facts["device"];
  if (own > 0 || !facts.contains("others")) device = hardware.empty() ? asked : asked + " (" + hardware + ")";
  for (const Provider& provider : providers_) {
    if (provider.count > 0 && provider.name != asked) append(device, '+', provider.name);
  }
  // Nothing can fall back from the CPU, so it needs no log.
  if (own > 0 || asked == "CPU") facts["own_nodes"] = std::to_string(own);
  return facts;
}

}  // namespace whydiff::worker
