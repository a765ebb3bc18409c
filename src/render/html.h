#pragma once

#include <string>

#include "findings/report.h"

namespace whydiff {

/// One file that needs no other, and no network.
std::string render_html(const Report& report);

}  // namespace whydiff
