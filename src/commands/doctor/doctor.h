#pragma once

#include <string>

#include "commands/doctor/thresholds.h"
#include "findings/report.h"

namespace whydiff {

/// Probes this machine's OpenCL drivers and the layers above them. `timeout` is in seconds, for each step.
/// If a driver is broken, the process's environment is changed while it runs.
Report examine_machine(double timeout = kProbeTimeout);

/// Diagnoses another machine from the output of its `clinfo`, in a file or, for "-", on standard input.
Report examine_clinfo(const std::string& path);

/// Takes a number, a name, or a message that holds one. Throws if no API has such a code.
Report explain_error(const std::string& code);

}  // namespace whydiff
