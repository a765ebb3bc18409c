#include "formats/headings.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "formats/numbers.h"

namespace whydiff::formats {
namespace {

/// The rule of a Markdown table, or units in brackets.
bool is_ornament(const Names& cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) {
    return cell.find_first_not_of("-=: ") == std::string::npos || cell.starts_with('(');
  });
}

bool repeats_a_cell(const Names& cells) { return std::set(cells.begin(), cells.end()).size() < cells.size(); }

/// Not what stands for a number that is missing.
bool is_word(std::string_view cell) {
  constexpr std::array<std::string_view, 4> kMissing{"n/a", "na", "null", "none"};
  return !cell.empty() && std::isalpha(static_cast<unsigned char>(cell[0])) != 0 && !is_printed_number(cell) &&
         std::ranges::count(kMissing, lower_case(cell)) == 0;
}

}  // namespace

bool is_prose(const HeadingLine& cells, bool is_delimited) {
  constexpr std::array<std::string_view, 11> kJoiningWords{"on",  "by",   "at",  "of",    "from", "the",
                                                           "for", "with", "and", "using", "="};
  // "bx by bz" is no sentence.
  const bool has_words =
      !is_delimited && std::ranges::any_of(cells, [](const std::string& cell) { return cell.size() > 2; });
  return std::ranges::any_of(cells, [&](const std::string& cell) {
    return cell.ends_with(':') || is_printed_number(cell) || (has_words && std::ranges::count(kJoiningWords, cell) > 0);
  });
}

Names headings_among(const std::vector<HeadingLine>& lines, std::size_t columns) {
  Names headings;
  for (const HeadingLine& line : std::views::reverse(lines)) {
    if (line.size() != columns || is_ornament(line)) continue;
    // Units, or "cpu" and "gpu" below the names, tell columns apart only together with the line above.
    if (headings.empty()) {
      headings = line;
    } else {
      for (std::size_t i = 0; i < columns; ++i) headings[i] = line[i] + " " + headings[i];
    }
    if (!repeats_a_cell(headings)) break;
  }
  return headings;
}

WordColumns::WordColumns(const Names& headings, const std::vector<std::string_view>& first_row)
    : width_(headings.size()) {
  if (std::ranges::all_of(first_row, is_word)) return;
  for (std::size_t i = width_; i-- > 0;) {
    if (is_word(first_row[i])) columns_.push_back({i, headings[i]});
  }
}

void WordColumns::take_from(std::vector<std::string_view>& row, const std::string& path, std::int64_t line) {
  if (first_line_ == 0) first_line_ = line;
  for (Column& column : columns_) {
    if (row.size() != width_) refuse_cell("", path, line);
    if (is_printed_number(row[column.position])) refuse_cell(column.words.at(0), path, first_line_);
    column.words.emplace_back(row[column.position]);
  }
  for (const Column& column : columns_) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column.position));
}

void WordColumns::remove_from(std::vector<HeadingLine>& lines) const {
  if (columns_.empty()) return;
  std::erase_if(lines, [&](const HeadingLine& line) { return line.size() != width_; });
  for (HeadingLine& line : lines) {
    for (const Column& column : columns_) line.erase(line.begin() + static_cast<std::ptrdiff_t>(column.position));
  }
}

std::map<std::string, Names> WordColumns::by_heading() const {
  std::map<std::string, Names> all;
  for (const Column& column : columns_) std::ranges::copy(column.words, std::back_inserter(all[column.heading]));
  return all;
}

}  // namespace whydiff::formats
