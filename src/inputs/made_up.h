#pragma once

#include "core/fact.h"
#include "inputs/shapes.h"

namespace whydiff {

/// Seeded inputs that the model can take. The ordinary ones are token ids within their table, masks that hide nothing,
/// and normal floats. Another purpose changes only the inputs that it is about, and those that must agree with them.
Sample make_up_sample(const Model& model, const ShapeMap& shapes, std::uint64_t seed, Purpose purpose, Facts& notes);

}  // namespace whydiff
