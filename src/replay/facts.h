#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "core/cause.h"
#include "core/dtype.h"
#include "core/fact.h"
#include "core/text.h"

namespace whydiff {

/// An error with a shape that rounding never has.
struct Bias {
  enum class Kind : std::uint8_t { gain, offset, term };

  Kind kind = Kind::gain;
  /// For a gain inside the step, the position of the node.
  std::optional<std::size_t> node;
  /// The factor less 1, the offset, or the term's share of the result's RMS.
  double size = 0;
  double standard_errors = 0;
  /// Of the squared error.
  double share = 0;
  /// Whether its shape was fitted to the error, and is none of the step's own terms.
  bool is_fitted = false;
};

/// A legal way to compute that errs by more than one rounding of the result.
enum class Technique : std::uint8_t {
  /// A convolution is computed in transformed tiles.
  tiles,
  /// Each operation of a formula is rounded to f16.
  narrow_formula,
  /// A function comes from a coarse polynomial or table, or from another formula.
  coarse_curve,
  /// A quantized factor is held as signed 8-bit numbers with no zero point.
  signed_factor,
};

namespace replay_facts {

/// Why a node was not judged.
struct Unjudged {
  enum class Reason : std::uint8_t {
    not_recorded,
    random,
    /// `detail` is its name.
    input_missing,
    input_misshapen,
    input_poisoned,
    unstable_shape,
    reads_undefined,
    own_nan,
    /// `detail` is exact's refusal, for this and those below.
    unsupported,
    borrowed,
    unsettled,
  };
  Reason reason = Reason::not_recorded;
  std::string detail;
};

/// Nodes that are right only as the end of a fusion, whose earlier tensors were recorded too.
struct Fusions {
  WrongSide side = WrongSide::target;
  Names nodes;
};

/// Nodes that a runtime gets wrong only while their inputs are outputs too.
struct SpoiledByExposing {
  WrongSide side = WrongSide::target;
  Names nodes;
};

/// Nodes that are right only as the work of a technique.
struct UsedTechnique {
  WrongSide side = WrongSide::target;
  Technique technique = Technique::tiles;
  Names nodes;
  /// The largest relative error among them. Nothing for integers.
  std::optional<double> error;
};

/// A side's values have more digits than its operators are right to.
struct HiddenStorage {
  WrongSide side = WrongSide::target;
  DType type = DType::f16;
};

/// What lets a product round its activations.
enum class Grant : std::uint8_t {
  /// ONNX Runtime does so for weights that the model dequantizes.
  runtime_default,
  /// `accuracy_level`.
  attribute,
  /// ggml pairs each type of weights with one for the activations.
  type_of_weights,
};

/// Products that were judged with the narrower activations that they are permitted.
struct PermittedRounding {
  WrongSide side = WrongSide::target;
  Names nodes;
  std::int64_t level = 0;
  Grant grant = Grant::attribute;
};

struct WideTensors {
  std::string label;
  std::int64_t wide = 0;
  std::int64_t floats = 0;
};

struct HalfComputedWide {
  std::string runtime;
};

/// The smallest faults that the report could have seen, as shares of a result.
struct Sensitivity {
  /// In half of the steps, or without a model in any tensor.
  double typical = 0;
  double worst = 0;
  /// Empty without a model.
  std::string worst_node;
};

}  // namespace replay_facts

using ReplayFact =
    std::variant<replay_facts::Unjudged, replay_facts::Fusions, replay_facts::HiddenStorage,
                 replay_facts::PermittedRounding, replay_facts::WideTensors, replay_facts::HalfComputedWide,
                 replay_facts::Sensitivity, replay_facts::UsedTechnique, replay_facts::SpoiledByExposing>;

inline Fact unjudged(replay_facts::Unjudged::Reason reason, std::string detail = "") {
  return ReplayFact{replay_facts::Unjudged{reason, std::move(detail)}};
}

}  // namespace whydiff
