#pragma once

#include <string>

#include "findings/soak_results.h"

namespace whydiff {

/// The lines of the `throughput_report.txt` that Intel's dla_benchmark writes.
std::string render_throughput_report(const SoakResults& soak);

}  // namespace whydiff
