#pragma once

#include <string>

#include "findings/report.h"

namespace whydiff {

/// The compared tensors as Ascend's result table.
std::string render_csv(const Report& report);

}  // namespace whydiff
