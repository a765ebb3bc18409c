#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "core/recording.h"
#include "ir/edges.h"
#include "runtime/session.h"
#include "trace/moved_nodes.h"
#include "trace/spill.h"
#include "trace/truth.h"

namespace whydiff {

/// The types and shapes that tensors have in the model, as far as they are known.
using TensorFacts = std::map<std::string, Truth::Facts>;

/// Whether any input has an axis of unknown extent. Runtimes then choose other kernels.
bool has_dynamic_inputs(const Model& model);

/// Loads part of a model: it starts from the `known` tensors for which `is_cut` holds, and from the model's inputs.
/// The runtime thus sees only that part's weights, and its own earlier results. Gives what to feed it.
TensorMap load_part(Session& session, const Model& model, const TensorFacts& facts, const Names& wanted,
                    const Recording& known, const NameTest& is_cut);

struct CapturePlan {
  const Model& model;
  const TensorFacts& facts;
  /// No part starts at these either.
  const NameSet& left_out;
  /// Where the untouched model ran.
  std::optional<Placement> placement;
};

struct Captured {
  /// The tensors that the runtime would not expose.
  Names refused;
  /// Those that were left out since exposing them took nodes off the device.
  Names withheld;
  /// Empty unless some nodes ran elsewhere than on the device.
  Providers ran_on;
};

/// Runs the model window by window with every activation exposed that can be without changing the device's work, and
/// adds them to a recording, which must hold the inputs.
class Capture {
 public:
  Capture(Session& session, const CapturePlan& plan, Spill& spill, Recording& recording);
  ~Capture();

  /// The windows must come in order.
  void add(const NodeList& window);
  /// Whether some nodes ran elsewhere than on the device so far.
  bool is_mixed() const;
  Captured finish();

 private:
  class Exposer;

  std::unique_ptr<Exposer> exposer_;
};

}  // namespace whydiff
