#pragma once

#include <exception>
#include <map>
#include <set>

#include "host/host.h"
#include "llama/api.h"
#include "protocol/llama.h"

namespace whydiff::worker {

constexpr int kFloatInOnnx = 1;

/// Looks at one run of a graph, through the scheduler's callback.
class Recorder {
 public:
  struct Plan {
    /// Whether to keep every node, with its data.
    bool records = false;
    /// Whether to keep each layer's result for the last token.
    bool keeps_layers = false;
    /// How many nodes that compute are run one by one, whatever is kept.
    std::int64_t apart = 0;
  };

  Recorder(const LlamaApi& api, const std::set<std::string>& weights, Plan plan)
      : api_(api), weights_(weights), plan_(plan), marks_work_(api.has("ggml_build_forward_select")) {}

  /// Before a node it is asking whether to stop after it. Afterwards, false ends the run.
  bool hear(const GgmlTensor& node, bool is_asking) noexcept;
  /// What was kept, in the tensor file. Throws what `hear` could not.
  std::vector<TensorRecord> finish();

 private:
  bool wants(const GgmlTensor& node);
  bool runs(const GgmlTensor& node) const;
  /// Empty for a view.
  std::string operation_of(const GgmlTensor& node) const;
  void keep_overwritten(const GgmlTensor& node);
  void keep_layer(const GgmlTensor& node);
  /// Adds it as an input, a weight or a view of one, unless it is known.
  std::int64_t row_of(const GgmlTensor& tensor);
  std::int64_t add(const GgmlTensor& tensor, const std::string& operation);
  bool is_weight(const GgmlTensor& tensor) const;
  std::string device_of(const GgmlTensor& tensor) const;
  TensorRecord copy_of(const GgmlTensor& tensor, std::size_t first, std::size_t bytes) const;

  const LlamaApi& api_;
  const std::set<std::string>& weights_;
  Plan plan_;
  /// Whether its graphs hold branches that are not taken.
  bool marks_work_;
  std::int64_t nodes_seen_ = 0;
  std::vector<protocol::GraphTensor> table_;
  std::map<const GgmlTensor*, std::int64_t> rows_;
  std::vector<TensorRecord> data_;
  std::exception_ptr failure_;
};

}  // namespace whydiff::worker
