#pragma once

#include <vector>

#include "findings/doctor_results.h"
#include "findings/finding.h"

namespace whydiff {

/// Marks the entries that are emulators or repeat another, and gives a finding for each emulator and each processor
/// that is listed more than once.
std::vector<Finding> find_phantom_devices(std::vector<DoctorDevice>& devices);

/// How many real processors the marked entries stand for.
std::int64_t count_processors(const std::vector<DoctorDevice>& devices);

}  // namespace whydiff
