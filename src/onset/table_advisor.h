#pragma once

#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

/// Diagnoses Ascend's result table, and adds what Ascend's advisor would say of it.
Report advise_on_table(const std::string& path, const Options& options);

}  // namespace whydiff
