#pragma once

#include "findings/facts/doctor.h"
#include "render/wording/wording.h"

/// What the words for drivers and for the layers above them share.
namespace whydiff::doctor_facts {

/// "clGetDeviceIDs returned CL_OUT_OF_HOST_MEMORY (-6)", or "died of SIGSEGV (...) while listing devices".
std::string symptom_text(const ProbeFailure& failure);

/// Completes "The file ...".
std::string reason_of(const IcdProblem& problem);
/// Starts with the library's path.
std::string reason_of(const LoadProblem& problem);

void add_layer(Layer layer, Wording& wording);

/// Everything but the advice. `subject` starts the summary.
void add_failure(const ProbeFailure& failure, Layer layer, const std::string& subject, const std::string& library,
                 Wording& wording);

/// The evidence and the advice.
void add_load_problem(const LoadProblem& problem, Wording& wording);

/// `subject` is the driver that lists no device.
void add_unreachable_gpu(const UnreachableGpu& gpu, const std::string& subject, Wording& wording);

}  // namespace whydiff::doctor_facts
