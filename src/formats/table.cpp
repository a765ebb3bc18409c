#include "formats/table.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/numbers.h"
#include "formats/raw_array.h"
#include "formats/spreadsheet.h"

namespace whydiff::formats {
namespace {

using Cells = std::vector<std::string_view>;

/// Quotes and brackets come with spreadsheets and with Python's print.
constexpr std::string_view kPadding = " \t\"'[]";
constexpr std::size_t kShownBytes = 24;

bool is_utf16(std::string_view text) { return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"); }

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kPadding), text.size()));
  return text.substr(0, text.find_last_not_of(kPadding) + 1);
}

/// Empty cells at the end are dropped.
void split_line(std::string_view line, Cells& cells) {
  const bool has_tabs = trimmed(line).find('\t') != std::string_view::npos;
  const auto has = [&](char c) { return line.find(c) != std::string_view::npos; };
  const char separator = has(';')                                                 ? ';'
                         : has_tabs && line.find(",\t") == std::string_view::npos ? '\t'
                         : has(',')                                               ? ','
                         : has('|')                                               ? '|'
                                                                                  : ' ';
  cells.clear();
  bool quoted = false;
  for (std::size_t begin = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"') quoted = !quoted;
    if (i < line.size() && (quoted || line[i] != separator)) continue;
    const std::string_view cell = trimmed(line.substr(begin, i - begin));
    if (!cell.empty() || separator != ' ') cells.push_back(cell);
    begin = i + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

std::string with_point(std::string_view cell) {
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  return text;
}

bool is_numeric(std::string_view cell) { return is_printed_number(with_point(cell)); }

/// "1,234" may be a fraction or a thousand and more.
bool could_group_thousands(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const std::size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell[0] != '0' && cell.size() == comma + 4;
}

class TableParser {
 public:
  explicit TableParser(const std::string& path) : path_(path) {}

  Reader parse(std::string_view text) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    Cells cells;
    while (!text.empty()) {
      const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
      const std::string_view line = text.substr(0, end);
      text.remove_prefix(std::min<std::size_t>(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
      ++line_;
      if (trimmed(line).starts_with('#') && !trimmed(line).starts_with("#N")) continue;
      split_line(line, cells);
      if (!cells.empty() && !(rows_ == 0 && take_heading(cells))) add_row(cells);
    }
    return finish();
  }

 private:
  bool take_heading(const Cells& cells) {
    // pandas leaves the cell above its row numbers empty.
    const bool numbers_rows = cells[0].empty() && !has_row_numbers_;
    const bool is_words = !is_numeric(cells[0]) && 2 * std::ranges::count_if(cells, is_numeric) <= std::ssize(cells);
    if (!numbers_rows && !is_words) return false;
    if (numbers_rows && !is_words && cells[1] != "0") refuse_cell(cells[0]);
    if (++heading_lines_ > kMaxHeadingLines) refuse_empty();
    has_row_numbers_ = numbers_rows;
    return true;
  }

  void add_row(Cells& cells) {
    if (has_row_numbers_) cells.erase(cells.begin());
    if (short_line_ != 0 || (rows_ > 0 && cells.size() > columns_)) {
      throw Error("{} has {} in its first row, and another number on line {}. Give every row as many.", path_,
                  counted(columns_, "value"), short_line_ != 0 ? short_line_ : line_);
    }
    if (rows_++ == 0) columns_ = cells.size();
    // Only the last row may be short, as when a long list is wrapped.
    if (cells.size() < columns_) short_line_ = line_;
    for (const std::string_view cell : cells) {
      if (numbers_.add(cell)) {
        has_points_ = has_points_ || cell.find('.') != std::string_view::npos;
      } else if (!numbers_.add(with_point(cell))) {
        refuse_cell(cell);
      } else {
        if (first_comma_.empty()) first_comma_ = fmt::format("\"{}\" on line {}", cell.substr(0, kShownBytes), line_);
        commas_are_decimal_ = commas_are_decimal_ || !could_group_thousands(cell);
      }
    }
  }

  Reader finish() const {
    if (numbers_.size() == 0) refuse_empty();
    if (!first_comma_.empty() && (has_points_ || !commas_are_decimal_)) {
      throw Error(
          "{} has {}, whose comma may mark decimals or thousands. Save the numbers with a decimal point and no "
          "grouping.",
          path_, first_comma_);
    }
    const auto count = static_cast<std::int64_t>(numbers_.size());
    const bool is_flat = rows_ == 1 || columns_ == 1 || short_line_ != 0;
    return numbers_.finish(is_flat ? Shape{count} : Shape{rows_, count / rows_});
  }

  [[noreturn]] void refuse_empty() const { throw Error("{} holds no table of numbers. Check the path.", path_); }

  [[noreturn]] void refuse_cell(std::string_view cell) const {
    if (cell.find("...") != std::string_view::npos) {
      throw Error("{} leaves values out with \"...\" on line {}. Save them all, with numpy.savetxt.", path_, line_);
    }
    if (cell.empty()) throw Error("{} has an empty cell on line {}. Fill it in; a NaN is written nan.", path_, line_);
    throw Error("{} has \"{}\" on line {}, which is not a number. Keep only numbers below the heading.", path_,
                cell.substr(0, kShownBytes), line_);
  }

  const std::string& path_;
  PrintedNumbers numbers_;
  std::int64_t line_ = 0;
  std::int64_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t heading_lines_ = 0;
  std::int64_t short_line_ = 0;
  bool has_row_numbers_ = false;
  bool has_points_ = false;
  bool commas_are_decimal_ = false;
  std::string first_comma_;
};

}  // namespace

TensorEntry table_entry(std::string name, const std::string& path) {
  return {std::move(name), path, [path] {
            const MappedFile file(path);
            if (std::ssize(file.text()) > kMaxDecodedBytes) {
              throw Error("{} is above the limit of {} GiB for text. Save it with numpy.save.", path,
                          kMaxDecodedBytes >> 30);
            }
            TableParser parser(path);
            return is_utf16(file.text()) ? parser.parse(as_utf8(std::string(file.text()), path))
                                         : parser.parse(file.text());
          }};
}

bool looks_like_table(std::string_view start) {
  // A heading may be long, so only the later half counts.
  std::string text(start.substr(start.size() / 2));
  if (is_utf16(start)) std::erase(text, '\0');
  const auto is_numeral = [](char c) {
    return std::string_view("0123456789+-.,;|eEnaNifI[]\" \t\r\n").find(c) != std::string_view::npos;
  };
  return !text.empty() && 10 * std::ranges::count_if(text, is_numeral) >= 9 * std::ssize(text);
}

}  // namespace whydiff::formats
