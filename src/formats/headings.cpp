#include "formats/headings.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "formats/numbers.h"

namespace whydiff::formats {
namespace {

/// "# made by savetxt" and "Run 5" may have a word for each column by chance.
bool is_prose(const Names& cells) {
  constexpr std::array<std::string_view, 11> kJoiningWords{"on",  "by",   "at",  "of",    "from", "the",
                                                           "for", "with", "and", "using", "="};
  const auto is_joining = [&](const std::string& cell) {
    return cell.ends_with(':') || is_printed_number(cell) || std::ranges::count(kJoiningWords, cell) > 0;
  };
  return std::ranges::any_of(cells, is_joining);
}

/// The rule of a Markdown table, or units in brackets.
bool is_ornament(const Names& cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) {
    return cell.find_first_not_of("-=: ") == std::string::npos || cell.starts_with('(');
  });
}

bool repeats_a_cell(const Names& cells) { return std::set(cells.begin(), cells.end()).size() < cells.size(); }

}  // namespace

Names headings_among(const std::vector<HeadingLine>& lines, std::size_t columns) {
  Names headings;
  for (const HeadingLine& line : std::views::reverse(lines)) {
    if (line.cells.size() != columns || is_prose(line.cells) || is_ornament(line.cells)) continue;
    // Units, or "cpu" and "gpu" below the names, tell columns apart only together with the line above.
    if (headings.empty()) {
      headings = line.cells;
    } else {
      for (std::size_t i = 0; i < columns; ++i) headings[i] = line.cells[i] + " " + headings[i];
    }
    if (!repeats_a_cell(headings)) break;
  }
  return headings;
}

}  // namespace whydiff::formats
