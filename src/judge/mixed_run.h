#pragma once

#include <optional>

#include "causes/replayed_side.h"

// A run in which several providers share the model.

namespace whydiff {

/// Makes the steps unchecked whose nodes left the device when tensors were exposed: another provider's work was seen.
void set_aside_moved_steps(ReplayedSide& replayed);

/// A gap if such nodes leave too little seen: no other ran on the device, or the untouched outputs differ from those
/// that were replayed by more than rounding.
std::optional<Finding> find_unseen_on_device(const ReplayedSide& replayed);

/// Says which provider ran the nodes that the finding blames, if there were several.
void add_providers(const Truth& truth, const Side& side, Finding& finding);

}  // namespace whydiff
