#pragma once

#include "core/report.h"
#include "core/source.h"
#include "diagnose/options.h"

namespace whydiff {

/// Diagnoses two dumps without their model, from the order of their tensors.
Report advise(const TensorSource& reference, const TensorSource& target, const Options& options);

}  // namespace whydiff
