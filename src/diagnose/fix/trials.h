#pragma once

#include <unordered_map>

#include "diagnose/inputs.h"
#include "diagnose/options.h"
#include "diagnose/truth.h"

namespace whydiff {

/// An output that misses the requirement, or else the one that comes closest to that.
struct TrialResult {
  bool passes = true;
  std::size_t sample = 0;
  std::string output;
  double level = -1;
  /// "output "y": relative L2 0.31, cosine 0.95".
  std::string text;
};

/// Runs versions of a model on exact, with every tensor stored in the type that it declares, as a device would.
class Trials {
 public:
  Trials(const Model& original, const Options& options) : original_(original), options_(options) {}

  void add_sample(const Sample& sample, TensorMap expected);

  /// Stops at the first sample that fails. What the graph shares with the last one that passed is not run again.
  TrialResult attempt(const Graph& graph);
  /// Runs every node on every sample.
  std::vector<TrialResult> verify(const Model& model) const;
  /// Shows each tensor that a node of the graph computes for one sample.
  void observe(const Graph& graph, std::size_t sample,
               const std::function<void(const std::string&, const Tensor&)>& see) const;
  std::int64_t count() const { return count_; }

 private:
  /// By a hash of how the tensor was computed.
  using Cache = std::unordered_map<std::size_t, exact::Value>;
  struct Case {
    const Sample* sample;
    TensorMap expected;
    Cache cache;
  };

  TrialResult judge(std::size_t sample, const TensorMap& outputs) const;
  TensorMap run(const Model& model, std::size_t sample, const Cache& known, Cache* fresh, std::int64_t room,
                const std::function<void(const std::string&, const Tensor&)>& see = {}) const;

  const Model& original_;
  const Options& options_;
  std::vector<Case> cases_;
  std::size_t last_failing_ = 0;
  bool has_passed_ = false;
  std::int64_t count_ = 0;
};

}  // namespace whydiff
