#include "formats/spreadsheet.h"

#include <csv.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "core/error.h"

namespace whydiff::formats {
namespace {

/// libcsv's callbacks fill this in, since no exception may pass through them.
struct PendingRow {
  Names cells;
  std::size_t bytes = 0;
  bool complete = false;
};

void add_cell(void* data, std::size_t size, void* pending) {
  Names& cells = static_cast<PendingRow*>(pending)->cells;
  std::string_view cell(static_cast<const char*>(data), size);
  cell.remove_prefix(std::min(cell.find_first_not_of(" \t"), size));
  cells.emplace_back(cell.substr(0, cell.find_last_not_of(" \t") + 1));
}

void end_row(int /*terminator*/, void* pending) { static_cast<PendingRow*>(pending)->complete = true; }

void replace_all(std::string& text, std::string_view from, char to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at)) {
    text.replace(at, from.size(), 1, to);
  }
}

/// "1,234" or "12 345 678", with no sign.
bool is_grouped(std::string_view digits) {
  const std::size_t first = digits.find_first_not_of(kDigits);
  if (first < 1 || first > 3 || digits[0] == '0' || (digits.size() - first) % 4 != 0) return false;
  if (std::string_view("., '").find(digits[first]) == std::string_view::npos) return false;
  for (std::size_t i = first; i < digits.size(); ++i) {
    if ((i - first) % 4 == 0 ? digits[i] != digits[first] : kDigits.find(digits[i]) == std::string_view::npos)
      return false;
  }
  return true;
}

}  // namespace

std::optional<std::int64_t> visit_rows(std::string_view text, char separator, const std::string& origin,
                                       const RowVisitor& visit) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  // libcsv grows a cell by this much at a time, so its default makes a long one slow.
  csv_set_blk_size(&parser, 1 << 16);
  PendingRow row;
  std::int64_t first_line = 1;
  // One line at a time, so that at most one row ends and its number is known.
  for (std::int64_t line = 1; !text.empty(); ++line) {
    const std::size_t end = std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; }) - text.begin();
    const std::size_t length = std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size());
    row.bytes += length;
    if (row.bytes > kMaxRowBytes) {
      throw Error("{}, line {}: the row is longer than {}. Look for a quote that is never closed.", origin, first_line,
                  counted(kMaxRowBytes, "byte"));
    }
    if (csv_parse(&parser, text.data(), length, add_cell, end_row, &row) != length) return first_line;
    const bool is_blank = text.substr(0, end).find_first_not_of(" \t") == std::string_view::npos;
    text.remove_prefix(length);
    if (text.empty() && !row.complete && csv_fini(&parser, add_cell, end_row, &row) != 0) return first_line;
    if (row.cells.size() > kMaxColumns) {
      throw Error("{}, line {}: a row may have {} cells. Check that this is the right file.", origin, first_line,
                  with_commas(kMaxColumns));
    }
    if (row.complete && !std::ranges::all_of(row.cells, &std::string::empty) && !visit(row.cells, first_line)) break;
    if (row.complete || (is_blank && first_line == line)) {
      first_line = line + 1;
      row = {};
    }
  }
  return std::nullopt;
}

std::optional<double> spreadsheet_number(std::string_view cell, char decimal_mark) {
  // Room for the largest double, written out in full and grouped.
  constexpr std::size_t kLongest = 1000;
  if (cell.size() > kLongest) return std::nullopt;
  std::string text(cell);
  for (const std::string_view space : {"\u00a0", "\u202f"}) replace_all(text, space, ' ');
  replace_all(text, "\u2212", '-');
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.erase(0, 1);
  if (text.starts_with('-')) return std::nullopt;

  std::size_t point = text.find_last_of(".,");
  const bool repeats = point != std::string::npos && text.find(text[point]) < point;
  if (point == std::string::npos || repeats || (text[point] != decimal_mark && is_grouped(text))) point = text.size();
  if (point < text.size()) text[point] = '.';
  if (std::string whole = text.substr(0, point); is_grouped(whole)) {
    std::erase(whole, char{whole[whole.size() - 4]});
    text.replace(0, point, whole);
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return negative ? -value : value;
}

}  // namespace whydiff::formats
