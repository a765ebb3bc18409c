#pragma once

#include "core/fact.h"
#include "inputs/inputs.h"
#include "inputs/purpose.h"

// Made-up floats are of either sign, which a logarithm or a root cannot take.

namespace whydiff {

/// As `gather_samples`, but made-up floats are moved into a range that every operator takes, if there is one.
std::vector<Sample> usable_samples(const Model& model, const InputRequest& request, double timeout, Facts& notes);

/// Another made-up sample, in the ranges of the first.
TensorMap made_up_like(const Sample& first, const Model& model, const InputRequest& request);

/// The sample for another purpose, in the ranges of the ordinary one.
Sample unusual_sample(const Sample& ordinary, const Model& model, const InputRequest& request, Purpose purpose,
                      Facts& notes);

/// Whether a runtime can be held to its answer: exact runs the model, and no tensor holds NaN or leaves its type.
bool is_fair(const Model& model, const TensorMap& inputs, double timeout);

}  // namespace whydiff
