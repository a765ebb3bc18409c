#pragma once

#include "commands/fix/fix.h"
#include "commands/fix/splits.h"

namespace whydiff::requantize {

/// A decoder's samples may be prompts, or hold only its tokens.
std::vector<Sample> samples_for(const FixRequest& request, const Model& model, const Options& options, Facts& notes);

/// Writes the cheapest variant of the twin that meets the requirement, and adds what was found to the report. If it is
/// the samples that were held back that fail, it gives their error and writes nothing.
std::optional<OutputError> repair(const FixRequest& request, const Model& original, const Model& twin,
                                  const std::vector<Sample>& samples, const Split& split, const Options& options,
                                  Report& report);

}  // namespace whydiff::requantize
