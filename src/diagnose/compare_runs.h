#pragma once

#include <functional>

#include "align/rules.h"
#include "core/report.h"
#include "diagnose/commands.h"

namespace whydiff {

using CompareRun = std::function<Report(const Described& reference, const Described& target, const Options& options)>;

/// Opens the two sides and compares each step, rank or sample that they share. The findings are those of the first
/// that fails, since the later ones may only follow from it.
Report compare_runs(const CompareRequest& request, const Options& options, const CompareRun& compare_run);

}  // namespace whydiff
