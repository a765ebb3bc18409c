#pragma once

#include <string>

#include "core/report.h"

namespace whydiff {

/// The compared tensors as Ascend's result table.
std::string render_csv(const Report& report);

}  // namespace whydiff
