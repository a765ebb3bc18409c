#pragma once

#include <string>

#include "findings/report.h"

namespace whydiff {

/// Strict JSON: NaN and infinities are strings, and keys that don't apply are left out.
std::string render_json(const Report& report);
std::string render_json(const Listing& listing);

}  // namespace whydiff
