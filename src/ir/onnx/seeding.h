#pragma once

#include <optional>

#include "ir/graph.h"

namespace whydiff {

/// The input that a seeded model has beside its own.
constexpr const char* kPoolInput = "whydiff_draws";

/// The values for that input.
Tensor pool_of_draws(std::uint64_t seed);

struct RandomNode {
  std::string name;
  std::string op_type;
  std::string output;
};

/// The random nodes that can be seeded, inside subgraphs and functions too.
std::vector<RandomNode> random_nodes_in(const Model& model);

/// Replaces those nodes by plain ones that read the pool, with each node's distribution, type and run-time shape.
/// `streams` has an entry for each. Nodes of one stream get the same draws, and one with none is left as it is.
Model with_seeded_draws(const Model& model, const std::vector<std::optional<std::int64_t>>& streams);

/// Whether `with_seeded_draws` added the node.
bool is_from_seeding(const Node& node);

/// Whether a random node takes only a shape from its inputs, and no values.
bool draws_blindly(const Node& node);

}  // namespace whydiff
