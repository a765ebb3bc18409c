#pragma once

#include "core/fact.h"
#include "inputs/inputs.h"

namespace whydiff {

/// Seeded inputs that the model can take: token ids within their table, masks that hide nothing, and normal floats.
/// `shapes` fixes dynamic dimensions, also for the other inputs that name them.
Sample make_up_sample(const Model& model, const std::map<std::string, Shape>& shapes, std::uint64_t seed, Facts& notes);

}  // namespace whydiff
