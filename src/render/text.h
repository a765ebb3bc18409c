#pragma once

#include <string>

#include "findings/report.h"
#include "render/page.h"

namespace whydiff {

struct TextStyle {
  bool coloured = false;
  /// Every finding in full, and a table of the tensors.
  bool verbose = false;
};

/// The verdict first, on one screen.
std::string render_text(const Report& report, const TextStyle& style);
std::string render_text(const Listing& listing, const TextStyle& style);

// Its parts, which the HTML report has too.
void add_headline(const Report& report, Page& page);
void add_finding(const Report& report, const Finding& finding, Page& page);
void add_coverage(const Report& report, const TextStyle& style, Page& page);

}  // namespace whydiff
