#pragma once

#include <functional>

#include "findings/report.h"
#include "inputs/inputs.h"
#include "metrics/requirement.h"
#include "twins/twin.h"

namespace whydiff {

/// For each output that both sides give; nothing where the shapes differ.
using OutputMetrics = std::vector<std::optional<Metrics>>;

OutputMetrics measure_outputs(const TensorMap& expected, const TensorMap& got, const Twin& names);
SampleResult result_of(const std::string& name, const OutputMetrics& outputs, const Requirement& requirement);

/// The one to diagnose. Several are each run on the untouched model, and listed in the report.
const Sample& worst_sample(const std::vector<Sample>& samples, const Requirement& requirement, Report& report,
                           const std::function<OutputMetrics(const Sample&)>& run_untouched);

}  // namespace whydiff
