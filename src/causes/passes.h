#pragma once

#include <functional>

#include "causes/examination.h"
#include "runtime/session.h"

namespace whydiff {

/// Whether a fault is gone on a runtime that is set up in some way.
using Cure = std::function<bool(Session&)>;

/// Whether the cure holds on this variant of the side's runtime. A variant that fails to run cures nothing.
bool is_cured(const Examination& examination, const Spec& variant, const Cure& cure);

/// The fewest of ONNX Runtime's passes that must be turned off, beside `already`, for the cure to hold.
/// Empty if turning off all that have names is not enough.
Names guilty_passes(const Examination& examination, const Names& already, const Cure& cure);

/// Tries turning off the passes of all the `graph-rewrite` findings on the untouched model, and gives each finding
/// the setting that worked.
void add_workaround(const Examination& examination, std::vector<Finding>& findings);

}  // namespace whydiff
