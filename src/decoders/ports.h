#pragma once

#include "findings/generation_results.h"
#include "ir/graph.h"

namespace whydiff::generation {

/// What a decoder's inputs and outputs are for, by the names that exporters give them.
class Ports {
 public:
  /// An output that is the next call's input.
  struct Cache {
    std::string past;
    std::string present;
    /// What it starts as.
    Tensor empty;
    /// The one that counts tokens. A recurrent state has none.
    std::optional<std::int64_t> axis;
    std::int64_t layer = 0;
  };

  /// Throws, saying what was expected, unless the model is such a decoder.
  explicit Ports(const Model& model);

  /// Of one call, after so many earlier tokens. `cache` is by the names of the inputs, and empty at first.
  TensorMap inputs_for(const Tokens& tokens, std::int64_t earlier, const TensorMap& cache) const;

  const std::string& tokens() const { return tokens_; }
  const std::string& logits() const { return logits_; }
  const std::vector<Cache>& caches() const { return caches_; }
  bool takes_one_token() const { return takes_one_token_; }
  /// Such a model takes several tokens only without a past.
  bool is_merged() const { return is_merged_; }
  std::optional<std::int64_t> vocabulary() const { return vocabulary_; }

 private:
  const Model& model_;
  std::string tokens_;
  std::string logits_;
  std::vector<Cache> caches_;
  bool takes_one_token_ = false;
  bool is_merged_ = false;
  std::optional<std::int64_t> vocabulary_;
};

}  // namespace whydiff::generation
