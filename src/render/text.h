#pragma once

#include <string>

#include "core/report.h"

namespace whydiff {

struct TextStyle {
  bool coloured = false;
  /// Every finding in full, and a table of the tensors.
  bool verbose = false;
};

/// The verdict first, on one screen.
std::string render_text(const Report& report, const TextStyle& style);
std::string render_text(const Listing& listing, const TextStyle& style);

}  // namespace whydiff
