#pragma once

#include "diagnose/fix/mixing.h"

namespace whydiff {

/// Which true values f16 cannot hold, over all the samples.
class Ranges {
 public:
  explicit Ranges(const Mixer& mixer) : mixer_(mixer) {}

  void add_sample(const Truth& truth);
  /// The reason and why, if the node makes or reads such values.
  std::optional<KeptNode> trouble_at(const Node& node) const;
  /// A note on the f16 tensor that is nearest to overflowing, if any is near.
  std::string headroom_note(const Graph& graph, const NodeList& narrow_nodes) const;

 private:
  struct Range {
    double peak = 0;
    bool underflows = false;
  };
  void add(const std::string& name, const Tensor& tensor);

  const Mixer& mixer_;
  std::map<std::string, Range> ranges_;
};

}  // namespace whydiff
