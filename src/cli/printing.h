#pragma once

#include <string_view>
#include <vector>

#include "command.h"

// Getting a result to the user, whatever else fails.
namespace whydiff {

/// Writes the files and prints the result, and gives the exit status. What cannot be written is named on standard
/// error and keeps nothing else from being written. It turns a pass into an error, but never hides a failure.
int deliver(Report report, const Settings& settings, const std::vector<ReportFile>& files);
int deliver(const Listing& listing, const Settings& settings);

}  // namespace whydiff
