#pragma once

#include <string>

#include "findings/report.h"

namespace whydiff {

/// A reproducer's report.md, for the runtime's maintainers. It holds no path of the user's.
std::string render_bug_report(const Reproducer& reproducer);

}  // namespace whydiff
