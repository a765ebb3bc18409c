#include "formats/table.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/columns.h"
#include "formats/headings.h"
#include "formats/kind.h"
#include "formats/numbers.h"
#include "formats/openvino_gpu.h"
#include "formats/printed_array.h"
#include "formats/raw_array.h"
#include "formats/spreadsheet.h"
#include "platform/encoding.h"
#include "platform/system.h"

namespace whydiff::formats {
namespace {

using Cells = std::vector<std::string_view>;

/// Quotes and brackets come with spreadsheets and with Python's print.
constexpr std::string_view kPadding = " \t\"'[]";
constexpr std::size_t kShownCellBytes = 24;
/// Fewer whole numbers in a row could be values that count up by chance.
constexpr std::int64_t kLeastToBeLabels = 4;

/// What a table holds besides its values. Left in, it would agree on both sides and drown their differences.
struct Labels {
  /// The numbers of the columns, or the table's size.
  bool first_row = false;
  bool first_column = false;
};

bool is_digits(std::string_view cell) { return !cell.empty() && std::ranges::all_of(cell, is_digit); }

/// No list of whole numbers has "3,04" or "-0,5", so with no decimal point either, commas do not separate cells.
bool has_only_decimal_commas(std::string_view text) {
  const auto at = [&](std::size_t i) { return i < text.size() ? text[i] : '\n'; };
  bool is_shown = false;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (!is_digit(text[i - 1]) || !is_digit(at(i + 1))) continue;
    if (text[i] == '.' ||
        (text[i] == ',' && text.substr(i + 1, text.find_first_not_of("0123456789", i + 1) - i).ends_with(','))) {
      return false;
    }
    const bool starts_with_zero = at(i + 1) == '0' && is_digit(at(i + 2));
    is_shown = is_shown || (text[i] == ',' && (starts_with_zero || (at(i - 2) == '-' && at(i - 1) == '0')));
  }
  return is_shown;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kPadding), text.size()));
  return text.substr(0, text.find_last_not_of(kPadding) + 1);
}

/// Empty cells at the end are dropped.
void split_line(std::string_view line, bool decimal_commas, Cells& cells) {
  // MATLAB ends each row with a semicolon, whatever separates its cells.
  const std::string_view content = trimmed(line);
  if (content.find(';') + 1 == content.size() && content.find('.') != std::string_view::npos) {
    line = line.substr(0, line.find(';'));
  }
  // Markdown starts each row with a bar.
  if (content.starts_with('|')) line = content.substr(1);
  const bool has_tabs = trimmed(line).find('\t') != std::string_view::npos;
  const auto has = [&](char c) { return line.find(c) != std::string_view::npos; };
  const char separator = has(';')                                                 ? ';'
                         : has_tabs && line.find(",\t") == std::string_view::npos ? '\t'
                         : has(',') && !decimal_commas                            ? ','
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
  TableParser(std::string_view text, const std::string& path, Labels labels)
      : path_(path), skips_a_row_(labels.first_row), drops_a_column_(labels.first_column) {
    const bool decimal_commas = has_only_decimal_commas(text);
    Cells cells;
    while (!text.empty()) {
      const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
      const std::string_view line = text.substr(0, end);
      text.remove_prefix(std::min<std::size_t>(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
      ++line_;
      if (is_comment(trimmed(line))) {
        // numpy.savetxt writes its header as a comment.
        split_line(trimmed(line).substr(1), decimal_commas, cells);
        if (rows_ == 0 && trimmed(line).starts_with('#')) keep_heading(cells, line);
        continue;
      }
      split_line(line, decimal_commas, cells);
      if (cells.empty() || (rows_ == 0 && take_heading(cells, line)) || std::exchange(skips_a_row_, false)) continue;
      add_row(cells);
    }
  }

  /// Whole numbers that count the rows, the columns or the values, in a table of fractions.
  Labels find_labels() const {
    if (numbers_.are_whole() || short_line_ != 0) return {};
    const auto counts = [&](std::int64_t length, std::size_t start, std::size_t stride, bool is_likely = false) {
      const double first = length >= (is_likely ? 1 : kLeastToBeLabels) ? numbers_[start] : -1;
      for (std::int64_t i = 0; i < length; ++i) {
        if (numbers_[start + i * stride] != first + i) return false;
      }
      return first == 0 || first == 1;
    };
    double product = 1;
    for (std::size_t i = 0; i < columns_; ++i) product *= numbers_[i];
    const bool gives_the_size = rows_ > kLeastToBeLabels && product == (rows_ - 1) * columns_;
    const bool first_row = first_row_is_whole_ && rows_ > 1 && (gives_the_size || counts(columns_, 0, 1));
    // Where pandas and R print a table, nothing stands above the row numbers.
    const bool lacks_a_heading =
        columns_ > 1 && headings_among(above_, columns_).empty() && !headings_among(above_, columns_ - 1).empty();
    const bool may_count_rows = first_column_is_whole_ && columns_ > 1 && !has_row_numbers_;
    return {first_row,
            may_count_rows && counts(rows_ - first_row, first_row ? columns_ : 0, columns_, lacks_a_heading)};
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
    return with_columns(numbers_.finish(is_flat ? Shape{count} : Shape{rows_, count / rows_}), columns());
  }

 private:
  Columns columns() const {
    Columns columns{.words = words_.by_heading(), .printing_error = numbers_.printing_error()};
    if (short_line_ != 0) return columns;
    columns.may_be_remark = may_be_remark_;
    columns.count = static_cast<std::int64_t>(columns_);
    if (has_row_numbers_ || drops_a_column_) columns.headings = headings_among(above_, columns_ + 1);
    if (columns.headings.empty()) {
      columns.headings = headings_among(above_, columns_);
      return columns;
    }
    if (drops_a_column_) columns.counter = {columns.headings[0], first_row_number_};
    columns.headings.erase(columns.headings.begin());
    return columns;
  }

  void keep_heading(const Cells& cells, std::string_view line) {
    HeadingLine heading(cells.begin(), cells.end());
    const bool is_delimited = line.find_first_of(",;\t|") != std::string_view::npos;
    if (is_prose(heading, is_delimited)) return;
    if (above_.size() == kMaxHeadingLines) above_.erase(above_.begin());
    above_.push_back(std::move(heading));
    may_be_remark_ = heading_lines_ == 0 && !is_delimited;
  }

  bool take_heading(const Cells& cells, std::string_view line) {
    // Below the headings, a fraction makes a row one of values, even if most of its cells are words.
    const auto is_fraction = [](std::string_view cell) {
      return is_numeric(cell) && cell.find('.') != std::string_view::npos;
    };
    if (heading_lines_ > 0 && std::ranges::any_of(cells, is_fraction) &&
        !headings_among(above_, cells.size()).empty() && !cells[0].ends_with(':'))
      return false;
    // pandas leaves the cell above its row numbers empty.
    const bool numbers_rows = (cells[0].empty() || (cells[0] == "Unnamed: 0" && cells.size() > 1)) && !has_row_numbers_;
    const bool is_words = !is_numeric(cells[0]) && 2 * std::ranges::count_if(cells, is_numeric) <= std::ssize(cells);
    if (!numbers_rows && !is_words) return false;
    if (numbers_rows && !is_words && cells[1] != "0") refuse_cell(cells[0], path_, line_);
    if (++heading_lines_ > kMaxHeadingLines) refuse_empty();
    has_row_numbers_ = numbers_rows;
    keep_heading(cells, line);
    return true;
  }

  void add_row(Cells& cells) {
    if (rows_ == 0) {
      if (!has_row_numbers_) words_ = {headings_among(above_, cells.size()), cells};
      words_.remove_from(above_);
    }
    words_.take_from(cells, path_, line_);
    if (rows_ == 0) first_row_number_ = cells[0].ends_with('1') ? 1 : 0;
    if (has_row_numbers_ || drops_a_column_) cells.erase(cells.begin());
    if (rows_ == 0) first_row_is_whole_ = std::ranges::all_of(cells, is_digits);
    first_column_is_whole_ = first_column_is_whole_ && !cells.empty() && is_digits(cells[0]);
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
        refuse_cell(cell, path_, line_);
      } else {
        if (first_comma_.empty())
          first_comma_ = fmt::format("\"{}\" on line {}", cell.substr(0, kShownCellBytes), line_);
        commas_are_decimal_ = commas_are_decimal_ || !could_group_thousands(cell);
      }
    }
  }

  [[noreturn]] void refuse_empty() const { throw Error("{} holds no table of numbers. Check the path.", path_); }

  const std::string& path_;
  bool skips_a_row_;
  bool drops_a_column_;
  PrintedNumbers numbers_;
  std::int64_t line_ = 0;
  std::int64_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t heading_lines_ = 0;
  /// The lines before the first row.
  std::vector<HeadingLine> above_;
  WordColumns words_;
  double first_row_number_ = 0;
  std::int64_t short_line_ = 0;
  bool has_row_numbers_ = false;
  bool may_be_remark_ = false;
  bool first_row_is_whole_ = false;
  bool first_column_is_whole_ = true;
  bool has_points_ = false;
  bool commas_are_decimal_ = false;
  std::string first_comma_;
};

Reader read_table(const std::string& path) {
  const MappedFile file(path);
  if (std::ssize(file.text()) > kMaxDecodedBytes) {
    throw Error("{} is above the limit of {} GiB for text. Save it with numpy.save.", path, kMaxDecodedBytes >> 30);
  }
  std::string storage;
  const std::string_view text = decode_text(file.text(), path, storage);
  if (starts_like_printed_array(text)) return read_printed_array(text, path);
  const TableParser whole(text, path, {});
  const Labels labels = whole.find_labels();
  return labels.first_row || labels.first_column ? TableParser(text, path, labels).finish() : whole.finish();
}

}  // namespace

TensorEntry table_entry(std::string name, const std::string& path) {
  return {std::move(name), path, [path] { return read_table(path); }};
}

double printing_error(const std::string& path) {
  const std::string file(file_name_of(path));
  if (kind_by_name(file) == Kind::openvino && file.ends_with(".txt")) return kGpuPrintingError;
  if (kind_by_name(path) != Kind::table || !std::filesystem::is_regular_file(path)) return 0;
  return columns_of(read_table(path))->printing_error;
}

bool may_have_headings(const std::string& path) {
  const std::string start = text_at_start_of(path);
  const std::size_t first = std::min(start.find_first_not_of(" \t\r\n"), start.size());
  return !is_numeric(start.substr(first, start.find_first_of(" \t\r\n,;|", first) - first));
}

bool looks_like_table(std::string_view start) {
  if (starts_like_printed_array(start)) return true;
  // A heading may be long, so only the later half counts.
  const std::string_view text = start.substr(start.size() / 2);
  const auto is_numeral = [](char c) {
    return std::string_view("0123456789+-.,;|eEdDnaNifI[]\" \t\r\n").find(c) != std::string_view::npos;
  };
  return !text.empty() && 10 * std::ranges::count_if(text, is_numeral) >= 9 * std::ssize(text);
}

}  // namespace whydiff::formats
