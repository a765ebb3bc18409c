#pragma once

#include "findings/report.h"

namespace whydiff {

/// A command leaves its reproducer hidden, as only `render` can word its report.md. This adds that page, and makes the
/// folder appear. If that fails, a note takes the reproducer's place. It does nothing to a report that has none.
void commit_reproducer(Report& report, std::string (*render_page)(const Reproducer&));

}  // namespace whydiff
