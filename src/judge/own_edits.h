#pragma once

#include "findings/report.h"
#include "judge/judge.h"
#include "judge/live_side.h"

// `run` edits a model to judge it. A side that trips over an edit is not at fault on the user's model.

namespace whydiff {

enum class Edit : std::uint8_t { seeding, flattening };

/// Whether the side runs its seeded model, and not one of its own choice.
bool takes_seeded_copy(const LiveSide& live, const TensorMap& inputs, const Options& options);

/// The edit that added a node which a finding against this party blames, if there is one.
std::optional<Edit> blamed_edit(const Party& party, const Report& report);

}  // namespace whydiff
