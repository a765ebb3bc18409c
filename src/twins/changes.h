#pragma once

#include <vector>

#include "findings/facts/twin.h"
#include "trace/truth.h"
#include "twins/twin.h"

namespace whydiff {

/// A weight or an attribute that a twin has otherwise than its original, by more than its type explains. That may be
/// on purpose, as where a converter folded two nodes into one.
struct TwinChange {
  /// Of the original's node.
  std::size_t position = 0;
  /// The weight's name in the original, or the attribute's.
  std::string name;
  /// For a weight: both values, as floats, and which input of the node it is.
  std::optional<Tensor> weight;
  Tensor original_weight;
  std::size_t input = 0;
  /// For an attribute: both values, or nothing for one that is left to its default.
  std::optional<Attribute> attribute;
  std::optional<Attribute> original_attribute;
};

/// A weight, or what is computed from weights alone.
std::optional<Tensor> constant_of(const Truth& truth, const std::string& name);

/// The first constant that these nodes read whose size is outside the type's range. Converters clamp it on purpose,
/// which is an overflow or an underflow if it does harm.
std::optional<twin_facts::UnfitConstant> find_unfit_constant(const Truth& truth, const NodeList& nodes, DType type);

/// In execution order.
std::vector<TwinChange> find_changes(const Twin& twin, const Truth& original, const Truth& converted);

}  // namespace whydiff
