#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/cause.h"
#include "core/draw_flaw.h"
#include "core/fact.h"
#include "core/text.h"

namespace whydiff {

/// About control flow, functions and random operators.
namespace flow_facts {

/// Where the finding's node lies.
struct Inside {
  struct Level {
    std::string node;
    std::optional<std::int64_t> iteration;
  };
  /// The outermost first.
  std::vector<Level> scope;
  /// The first and last iteration of the innermost loop, if the step that is wrong spans several.
  std::optional<std::pair<std::int64_t, std::int64_t>> among;
};

/// A dump holds results that its random node cannot have given.
struct ImpossibleDraws {
  WrongSide side = WrongSide::target;
  std::string op_type;
  DrawFlaw flaw = DrawFlaw::impossible_value;
};

/// Of a pass: where the sides' draws differ, the rows hold the target against exact.
struct HeldAgainstExact {};

// Notes.

/// The random nodes were left in the model, since this side did not run the seeded copy, or got the draws wrong.
struct SeedingDropped {
  std::string spec;
};

/// Control nodes were judged whole, since this side is wrong in a node that only the flat model has.
struct FlatteningDropped {
  std::string spec;
};

/// Only the first iterations of a loop were judged node by node.
struct LoopCutShort {
  std::string node;
  std::int64_t iterations = 0;
};

/// The side is right with the nodes inside written out, and not without, so those that hold them were judged whole.
struct RightWhenFlat {
  WrongSide side = WrongSide::target;
};

/// The runtime would not run the model with the nodes inside written out.
struct FlatRefused {
  std::string spec;
};

/// A dump matches another branch or number of iterations than the node's inputs call for.
struct OtherCourse {
  WrongSide side = WrongSide::target;
  std::string node;
  bool is_loop = false;
  /// Iterations, or conditions.
  std::int64_t taken = 0;
  std::int64_t due = 0;
};

/// These nodes were replaced by draws that both sides read.
struct SeededDraws {
  Names nodes;
};

/// The true values follow from the target's recorded results of these nodes.
struct RecordedDraws {
  Names nodes;
  bool reference_has_others = false;
};

}  // namespace flow_facts

using FlowFact = std::variant<flow_facts::Inside, flow_facts::LoopCutShort, flow_facts::RightWhenFlat,
                              flow_facts::FlatRefused, flow_facts::OtherCourse, flow_facts::SeededDraws,
                              flow_facts::RecordedDraws, flow_facts::ImpossibleDraws, flow_facts::HeldAgainstExact,
                              flow_facts::SeedingDropped, flow_facts::FlatteningDropped>;

}  // namespace whydiff
