#pragma once

#include <functional>
#include <optional>

#include "ir/edges.h"

namespace whydiff {

/// A number that control flow depends on: a tensor's only value, or the extent of one of its axes.
struct Question {
  std::string tensor;
  std::optional<std::int64_t> axis;
};

/// Answers for the model that has been flattened so far, which grows between calls. Nothing if it cannot tell.
using Oracle = std::function<std::optional<std::int64_t>(const Question&)>;
using OracleMaker = std::function<Oracle(const Model& so_far)>;

/// What an If or a Loop did.
struct Turn {
  /// The enclosing nodes, and then the node itself.
  std::vector<Enclosure> place;
  bool is_loop = false;
  /// A loop's iterations, or a branch's condition.
  std::int64_t count = 0;
};

struct FlatteningRules {
  /// Nodes that lie inside this many others stay whole. The default ends a recursive function.
  std::size_t depth = 16;
  /// So do those at these places.
  std::vector<std::vector<Enclosure>> whole;
  /// Is taken whatever the oracle says.
  std::optional<Turn> detour;
};

struct Flattening {
  Model model;
  std::vector<Turn> turns;
  /// The most nodes that any lies inside. 0 if nothing was flattened.
  std::size_t depth = 0;
  /// Loops of which only the first iterations were written out, with the number of those.
  std::vector<Turn> cut_short;
};

/// Whether the main graph has an If, a Loop, a Scan or the call of a function.
bool has_control_flow(const Model& model);

/// Writes such nodes out as they go in one run: the branch that is taken, each iteration, the function's body. Each
/// node has its origin, and the main graph's tensors keep their names. A node stays whole if its course is not known.
Flattening flatten(const Model& model, const OracleMaker& make_oracle, FlatteningRules rules = {});

}  // namespace whydiff
