#pragma once

#include <functional>
#include <optional>
#include <string>

#include "findings/facts/doctor.h"
#include "findings/finding.h"
#include "platform/system.h"

namespace whydiff {

/// Runs one step, and turns a refusal or a worker's end into a result.
std::optional<ProbeFailure> attempt(ProbeStep step, const std::function<void()>& action);

Finding doctor_finding(Cause cause, DoctorFact fact, std::vector<Difference> examples = {});

bool fails(const Finding& finding);

/// The first few lines that say something.
Names quoted_lines(const std::string& text);

}  // namespace whydiff
