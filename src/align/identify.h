#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/fact.h"
#include "formats/clues.h"

// A compiler fuses, folds and transposes, and its dump keeps names that no longer mean what they did. So the names of
// such a dump only suggest what its tensors are, and the values decide.
namespace whydiff::align {

/// Tensors whose meaning is certain: a model's true values, or the other side's.
struct KnownTensors {
  std::vector<TensorEntry> entries;
  /// The later ones at which a fusion that starts at this one may end, nearest first.
  std::function<std::vector<std::size_t>(std::size_t)> onward;
  /// The factors that a compiler may fold into this one from later operators. Set only with a model, and `onward` is
  /// then a chain of operators that compilers do fuse.
  std::function<std::vector<double>(std::size_t)> foldable_factors;
};

struct Sought {
  TensorEntry entry;
  /// The known tensor that it is, or before `identify`, that its name suggests.
  std::optional<std::size_t> known;
  /// An input, an output, or one that the user has paired.
  bool is_fixed = false;
};

/// Corrects `known`, and gives the entries the shape and order of axes that they have there. Gives notes on that.
/// The tensors are in execution order if that is known.
Facts identify(std::vector<Sought>& tensors, const formats::Clues& clues, const KnownTensors& known,
               const std::string& label);

}  // namespace whydiff::align
