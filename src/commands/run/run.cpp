#include "commands/run/run.h"

#include "commands/run/unusual.h"
#include "findings/invocation.h"
#include "runtime/runnable.h"

namespace whydiff {

Report run(const RunRequest& request, const Options& options) {
  const bool is_ir = lower_case(request.model).ends_with(".xml");
  const Report report{"run",
                      request.model,
                      {request.reference.value_or("exact")},
                      {request.target.value_or(is_ir ? "openvino" : "ort")}};
  const Diagnosis diagnose = [&](std::vector<Sample>& samples) { return run_live(request, options, samples, report); };
  try {
    Report result = with_unusual_samples(request, {report.reference.label, report.target.label}, options, diagnose);
    result.invocation = recorded({request.model, request.target_model, request.reference.value_or(""),
                                  request.target.value_or(""), request.inputs, options});
    return result;
  } catch (const BeyondExact&) {
    if (!is_ir || request.reference) throw;
    // The layers that exact lacks stay unchecked, and the others are replayed all the same.
    RunRequest again = request;
    again.reference = "openvino:CPU,precision=f32";
    return run(again, options);
  }
}

}  // namespace whydiff
