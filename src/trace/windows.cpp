#include "trace/windows.h"

namespace whydiff {
namespace {

/// A window is in memory several times over: in the runtime, on its way here, and here.
constexpr std::int64_t kCopiesOfWindow = 4;

}  // namespace

WindowCutter::WindowCutter(const Graph& graph, Sizes bytes_of, const NameSet& left_out, std::int64_t memory)
    : graph_(graph), bytes_of_(std::move(bytes_of)), left_out_(left_out), memory_(memory) {}

void WindowCutter::add_node() {
  const Node& node = graph_.nodes[position_];
  std::int64_t bytes = 0;
  for (const std::string& name : node.outputs) bytes += bytes_of_(name);
  for (const std::string& name : node.inputs) {
    if (graph_.initializers.contains(name)) bytes += graph_.initializers.at(name).byte_size();
    if (const auto earlier = deferred_.extract(name)) bytes += earlier.mapped();
  }
  if (node.outputs.size() == 1 && left_out_.contains(node.outputs.front())) {
    deferred_[node.outputs.front()] = bytes;
  } else if (used_ > 0 && used_ + bytes > memory_ / kCopiesOfWindow) {
    windows_.emplace_back();
    used_ = bytes;
  } else {
    used_ += bytes;
  }
  windows_.back().push_back(position_++);
}

const std::vector<NodeList>& WindowCutter::cut_all() {
  while (!is_done()) add_node();
  return windows_;
}

}  // namespace whydiff
