#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/edges.h"

namespace whydiff {

/// Splits the nodes into runs whose weights and activations take at most `memory` bytes, or else into single nodes.
/// A node whose results are `left_out` runs with their first reader, and counts there.
class WindowCutter {
 public:
  using Sizes = std::function<std::int64_t(const std::string&)>;

  WindowCutter(const Graph& graph, Sizes bytes_of, const NameSet& left_out, std::int64_t memory);

  bool is_done() const { return position_ == graph_.nodes.size(); }
  std::size_t next_node() const { return position_; }
  void add_node();
  const std::vector<NodeList>& cut_all();
  /// The last may still grow.
  const std::vector<NodeList>& windows() const { return windows_; }

 private:
  const Graph& graph_;
  Sizes bytes_of_;
  const NameSet& left_out_;
  std::int64_t memory_;
  std::vector<NodeList> windows_{{}};
  std::map<std::string, std::int64_t> deferred_;
  std::size_t position_ = 0;
  std::int64_t used_ = 0;
};

}  // namespace whydiff
