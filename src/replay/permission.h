#pragma once

#include <cstdint>
#include <optional>

#include "device/device_model.h"
#include "replay/facts.h"
#include "trace/truth.h"

// A model may let a product round its activations. That is a permission: a device may use it, in the specified way or
// in one of its own, or leave it.

namespace whydiff {

struct Scenario;

/// What one product may do to its first input.
struct Permission {
  /// As `accuracy_level` counts.
  std::int64_t level = 0;
  Number operands = Number::i8;
  /// How many consecutive values of a row share an integer's scale.
  std::int64_t block = 0;
  replay_facts::Grant grant = replay_facts::Grant::attribute;
  /// Of a block's scale.
  DType scale_type = DType::f64;
};

/// How a step uses the permissions of its nodes.
struct Narrowing {
  /// One of them. Nothing if they are not used.
  std::optional<Permission> permission;
  /// Whether the device rounds as specified, so that only its near ties are in doubt.
  bool is_as_specified = false;
  /// The level of a product whose weights the model dequantizes.
  std::int64_t default_level = 0;

  /// What is left unknown of each activation, as a share of the largest in its block.
  double roundoff() const;
};

/// ONNX Runtime's, unless its config says otherwise.
constexpr std::int64_t kUsualDefaultLevel = 4;

/// With every permission that these nodes have, each used in any way.
Narrowing widest_narrowing(const Truth& truth, const NodeList& nodes, std::int64_t default_level);
/// The use that the step's result shows. Where the runtime's default level is unknown, only a result that has the very
/// roundings of the usual one is granted it.
Narrowing narrowing_shown(Truth& truth, Scenario step, const Tensor& got, std::optional<std::int64_t> default_level);

/// An input as the node reads it.
exact::Value narrowed(const Truth& truth, const Narrowing& narrowing, const Node& node, std::size_t position,
                      const exact::Value& value);
/// The same, moved as far as the device's own rounding may differ, in directions that the seed decides.
exact::Value narrowed_with_noise(const Truth& truth, const Narrowing& narrowing, const Node& node, std::size_t position,
                                 const exact::Value& value, std::uint64_t seed, double amplitude);

}  // namespace whydiff
