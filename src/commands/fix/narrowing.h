#pragma once

#include "commands/fix/fix.h"
#include "commands/fix/splits.h"

namespace whydiff {

/// Writes the model in f16 or bf16, but for the nodes that need f32, and adds what was found to the report. If it is
/// the samples that were held back that fail, it gives their error and writes nothing.
std::optional<OutputError> narrow(const FixRequest& request, const Model& model, const std::vector<Sample>& samples,
                                  const Split& split, const Options& options, Report& report);

}  // namespace whydiff
