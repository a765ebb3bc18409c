#pragma once

#include <vector>

#include "ir/graph.h"
#include "runtime/identity.h"
#include "runtime/spec.h"

namespace whydiff {

/// The type that the SPEC tells its runtime to compute in, if it names one.
std::optional<DType> asked_precision_of(const Spec& spec);

/// What is kept of a node that a worker was given, to know it in the worker's replies.
struct GivenNode {
  std::string name;
  std::string op_type;
  std::string first_output;
};

/// Those of the nodes at these positions that do work.
std::vector<GivenNode> given_nodes(const Graph& graph, const std::vector<std::size_t>& positions);

/// Takes the device, the precision and the placement from a worker's reply, which worker::Runtime::placement
/// describes. `given` is empty if the nodes are unknown.
void read_placement(std::map<std::string, std::string> facts, const std::vector<GivenNode>& given, Identity& identity);

}  // namespace whydiff
