#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/placed_nodes.h"
#include "protocol/protocol.h"

namespace whydiff::worker {

/// What the verbose log says while a model loads. Not every release's API tells which passes exist or where the nodes
/// were placed, but its log does.
class LoadLog {
 public:
  /// May be called from any thread.
  void read(std::string_view line);
  void clear();

  std::vector<std::string> passes();
  /// As Runtime::placement gives it, for the provider that was asked for, which runs on `hardware` if that is known.
  protocol::Settings placement(const std::string& asked, const std::string& hardware);

 private:
  struct Provider {
    std::string name;
    std::int64_t count = 0;
    /// The log names them only if there are several providers.
    std::vector<protocol::PlacedNode> nodes;
    std::int64_t unread = 0;
  };

  void read_node(std::string_view line);

  std::mutex mutex_;
  std::vector<std::string> passes_;
  std::vector<Provider> providers_;
};

}  // namespace whydiff::worker
