#include "judge/samples.h"

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "metrics/output.h"

namespace whydiff {

OutputMetrics measure_outputs(const TensorMap& expected, const TensorMap& got, const Twin& names) {
  OutputMetrics outputs;
  for (const auto& [name, tensor] : got) {
    const auto original = expected.find(names.original_output(name));
    if (original != expected.end()) outputs.push_back(measure_output(original->second, tensor));
  }
  return outputs;
}

SampleResult result_of(const std::string& name, const OutputMetrics& outputs, const Requirement& requirement) {
  SampleResult result{name};
  for (const std::optional<Metrics>& metrics : outputs) {
    result.fails = result.fails || !metrics || !requirement.met_by(*metrics);
    result.relative_l2 = std::max(result.relative_l2, metrics ? error_level(*metrics) : HUGE_VAL);
  }
  return result;
}

const Sample& worst_sample(const std::vector<Sample>& samples, const Requirement& requirement, Report& report,
                           const std::function<OutputMetrics(const Sample&)>& run_untouched) {
  if (samples.size() == 1) return samples[0];
  for (const Sample& sample : samples) {
    report_progress("running the samples", report.samples.size(), samples.size());
    report.diagnosed_sample = sample.name;
    report.samples.push_back(result_of(sample.name, run_untouched(sample), requirement));
  }
  const auto worst = std::ranges::max_element(
      report.samples, {}, [](const SampleResult& result) { return std::pair(result.fails, result.relative_l2); });
  report.diagnosed_sample = worst->name;
  return samples[worst - report.samples.begin()];
}

}  // namespace whydiff
