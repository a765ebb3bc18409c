#pragma once

#include <optional>
#include <variant>

#include "core/fact.h"
#include "core/statistics.h"
#include "findings/share.h"

namespace whydiff {

/// What a converted or quantized model does otherwise than its original, on any runtime. `twin` is its path.
namespace twin_facts {

/// std::monostate stands for a tensor or a graph.
using AttributeValue =
    std::variant<std::monostate, std::int64_t, double, std::string, Shape, std::vector<double>, Names>;

/// Either side has nothing if it leaves the attribute to its default.
struct ChangedAttribute {
  std::string name;
  std::optional<AttributeValue> value;
  std::optional<AttributeValue> original_value;
};
struct ChangedConstant {
  std::string name;
  double value = 0;
  double original_value = 0;
};
struct ChangedWeight {
  std::string name;
  Metrics error;
  /// A bias that is left out counts too.
  bool is_all_zeros = false;
};
using Change = std::variant<ChangedAttribute, ChangedConstant, ChangedWeight>;

/// A place where it computes something else from the same inputs.
struct Differs {
  std::string twin;
  Metrics error;
  /// Those that explain the error, if any do.
  std::vector<Change> changes;
  /// The relative L2 error of the outputs with only this put into the original.
  double effect = 0;
};
/// Later places that differ too.
struct Untried {
  std::size_t count = 0;
};

/// A quantized layer's squared error, by where it comes from.
struct Losses {
  double clipping = 0;
  double rounding = 0;
  double weights = 0;
  std::int64_t clipped = 0;
  double true_peak = 0;
  double kept_peak = 0;
  /// Whether they cost more than quantizing should.
  bool are_weights_suspect = false;
};
struct CostlyLayer {
  Share share;
  std::optional<Losses> losses;
};
struct QuantizationCost {
  std::string original;
  std::string twin;
  /// Those that fail.
  Names outputs;
  /// The costliest first.
  std::vector<CostlyLayer> layers;
  /// Of all layers.
  std::vector<Share> ranking;
  /// Whether their errors are roots of the mean KL of a decoder's logits.
  bool is_of_tokens = false;
};

/// Follows the facts of a fault that was found by judging the twin as a device.
struct InTwinItself {
  std::string twin;
};
/// The reason for such a fault: the twin's type cannot hold a constant that the node reads.
struct UnfitConstant {
  std::string name;
  std::string node;
  double peak = 0;
  DType type = DType::f16;
};

}  // namespace twin_facts

using TwinFact = std::variant<twin_facts::Differs, twin_facts::Untried, twin_facts::QuantizationCost,
                              twin_facts::InTwinItself, twin_facts::UnfitConstant>;

}  // namespace whydiff
