#pragma once

#include <unordered_map>

#include "findings/fix_results.h"
#include "findings/options.h"
#include "inputs/inputs.h"
#include "trace/truth.h"

namespace whydiff {

/// With every limit this many times nearer to no error.
Requirement stricter(const Requirement& given, double margin);

/// An output that misses the requirement, or else the one that comes closest to that.
struct TrialResult {
  /// How many times stricter the requirement could be, in steps up to the full margin. 0 if it is missed.
  double margin = 0;
  std::size_t sample = 0;
  double level = -1;
  OutputError error;

  bool passes() const { return margin > 0; }
  bool is_worse_than(const TrialResult& other) const {
    return std::pair(-margin, level) > std::pair(-other.margin, other.level);
  }
};

/// Runs versions of a model on a simulated device, which stores every tensor in the type that it declares.
class Trials {
 public:
  using Observer = std::function<void(std::size_t node, exact::Values& outputs)>;

  Trials(const Model& original, const DeviceModel& device, const Options& options, bool names_samples)
      : original_(original),
        device_(device),
        edges_(original.graph),
        options_(options),
        names_samples_(names_samples) {}

  /// `expected` has the outputs, and any other tensors that are held to the requirement.
  void add_sample(const Sample& sample, TensorMap expected);

  /// The margin that leaves room for other inputs.
  double full_margin() const;
  /// Stops at the first sample whose margin is below `aim`. What the graph shares with the last one that reached its
  /// aim is not run again.
  TrialResult attempt(const Graph& graph, double aim);
  /// Runs every node on every sample, as the emulator does with this file.
  TrialResult verify(const Model& model) const;
  /// Whether these changes to an exact run of the original move any part of an output further than rounding would.
  bool moves_an_output(const exact::Hooks& hooks);
  /// Runs one sample, and lets `see` change what each node gives.
  void observe(const Graph& graph, std::size_t sample, const Observer& see) const;
  std::int64_t count() const { return count_; }

 private:
  /// By a hash of how the tensor was computed.
  using Cache = std::unordered_map<std::size_t, exact::Value>;
  struct Case {
    const Sample* sample;
    TensorMap expected;
    Cache cache;
  };

  /// The tensors that a run may take from an earlier one, and where it leaves its own.
  struct Sharing {
    const Cache& known;
    Cache* fresh;
    std::int64_t room;
  };

  double margin_of(const Metrics& metrics) const;
  TrialResult judge(std::size_t sample, const TensorMap& outputs) const;
  TensorMap run(const Model& model, std::size_t sample, const exact::Hooks& hooks, Sharing sharing,
                const Observer& see = {}) const;

  const Model& original_;
  const DeviceModel device_;
  const Edges edges_;
  const Options& options_;
  bool names_samples_;
  std::vector<Case> cases_;
  std::size_t last_failing_ = 0;
  bool has_passed_ = false;
  std::int64_t count_ = 0;
};

}  // namespace whydiff
