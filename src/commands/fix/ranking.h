#pragma once

#include "commands/fix/mixing.h"
#include "commands/fix/trials.h"

namespace whydiff {

/// Multiply-adds, or else values written.
double work_of(const Truth& truth, const Node& node);

/// The choices that are not kept, those first that lose most in f16 for their work. Each node gets the sample's true
/// inputs, so that one ruined tensor does not hide the later ones. The `clamped` nodes have other values on purpose.
NodeList ranked_by_loss(const Mixer& mixer, const NodeSet& kept, const NodeSet& clamped, const Trials& trials,
                        std::size_t sample, const Truth& truth);

}  // namespace whydiff
