#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "ir/edges.h"
#include "runtime/identity.h"

// Which provider ran each node, and the nodes that leave the device when tensors are exposed.

namespace whydiff {

/// The device or provider of each node, by the node's first output.
using Providers = std::map<std::string, std::string>;

/// Its key there. Optional outputs that are left out don't count.
std::string first_output_of(const Node& node);

/// Of these nodes of a run, as far as it tells. One that the runtime fused away ran where its reader did.
Providers providers_in(const std::optional<Placement>& placement, const Graph& graph, const NodeList& nodes);
/// Of all of them.
Providers providers_in(const std::optional<Placement>& placement, const Graph& graph);
/// Empty if it is not known.
std::string provider_of(const Providers& providers, const Node& node);

/// The nodes that work on the model's data, on the device that was asked for when it is `untouched`, and elsewhere
/// when it is `exposed`.
NodeList moved_nodes(const Graph& graph, const std::optional<Placement>& untouched, const Providers& exposed);

/// The nodes that have moved in a run that withholds these tensors. Nothing if the runtime refuses that.
using MoveTrial = std::function<std::optional<NodeList>(const NameSet& withheld)>;

/// The tensors to withhold so that as many of the `moved` nodes as can be come back, found in at most 16 trials.
NameSet exposures_that_move(const Graph& graph, const NodeList& moved, const NameTest& may_withhold,
                            const MoveTrial& trial);

}  // namespace whydiff
