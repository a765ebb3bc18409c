#include "formats/result_table.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <utility>

#include "core/error.h"
#include "formats/spreadsheet.h"
#include "platform/encoding.h"

namespace whydiff::formats {
namespace {

/// A real table has a few thousand rows of about 300 bytes, and a spreadsheet ends just after a million.
constexpr std::int64_t kMaxBytes = 256 << 20;
constexpr std::size_t kMaxRows = 1'000'000;
/// Titles and notes may come before the column names, within this much.
constexpr std::size_t kMaxPreambleBytes = 1 << 20;
/// Ascend's own rounding takes a cosine a little past 1.
constexpr double kLargestCosine = 1.01;
constexpr std::size_t kLongestQuote = 40;

/// The columns that a finding can rest on.
constexpr std::array<std::string_view, 16> kColumns{"Index",
                                                    "OpType",
                                                    "NPUDump",
                                                    "GroundTruth",
                                                    "DataType",
                                                    "DataType.1",
                                                    "TensorIndex",
                                                    "Shape",
                                                    "OverFlow",
                                                    "CosineSimilarity",
                                                    "MaxAbsoluteError",
                                                    "RelativeEuclideanDistance",
                                                    "StandardDeviation",
                                                    "MeanAbsoluteError",
                                                    "IsOutputNode",
                                                    "CompareFailReason"};

/// Without case, spaces or punctuation.
std::string key_of(std::string_view text) {
  std::string key = lower_case(text);
  std::erase_if(key, [](unsigned char letter) { return std::ispunct(letter) != 0 || letter == ' '; });
  return key;
}

/// "" for a column that is not read.
std::string_view column_named(std::string_view name) {
  static const auto by_key = [] {
    std::map<std::string, std::string_view> columns{{"leftop", "NPUDump"}, {"rightop", "GroundTruth"}};
    for (const std::string_view column : kColumns) columns[key_of(column)] = column;
    return columns;
  }();
  const auto column = by_key.find(key_of(name));
  return column == by_key.end() ? "" : column->second;
}

/// Empty, Ascend's NaN, or what a spreadsheet puts for one, such as #N/A.
bool is_missing(const std::string& cell) {
  const std::string key = key_of(cell);
  return key.empty() || key == "nan" || key == "na" || cell.starts_with('#');
}

struct TableHeader {
  char separator = ',';
  std::int64_t line = 0;
  std::size_t width = 0;
  std::map<std::string_view, std::size_t> positions;

  bool has(std::string_view column) const { return positions.contains(column); }
};

TableHeader header_from(const Names& cells, char separator, std::int64_t line, const std::string& origin) {
  TableHeader header{separator, line, cells.size()};
  bool types_share_a_name = false;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    std::string_view column = column_named(cells[i]);
    // The second is the reference's. pandas renames it like this.
    if (column == "DataType" && header.has(column))
      std::tie(column, types_share_a_name) = std::pair("DataType.1", true);
    if (!column.empty() && !header.positions.emplace(column, i).second) {
      throw Error("{}, line {}: the column {} is there twice. Remove one.", origin, line, column);
    }
  }
  auto& at = header.positions;
  if (types_share_a_name && header.has("NPUDump") && header.has("GroundTruth") && at["GroundTruth"] < at["NPUDump"]) {
    std::swap(at["DataType"], at["DataType.1"]);
  }
  const char* lacking = header.has("Index") ? nullptr : "Index";
  if (!header.has("CosineSimilarity") && !header.has("RelativeEuclideanDistance") && !header.has("OverFlow")) {
    lacking = "CosineSimilarity";
  }
  if (lacking != nullptr) {
    throw Error("{}, line {}: the column {} is missing. Give the table with all of msaccucmp's columns.", origin, line,
                lacking);
  }
  return header;
}

/// The first row in which some separator gives two of Ascend's column names.
TableHeader find_header(std::string_view text, const std::string& origin) {
  std::optional<TableHeader> header;
  for (const char separator : {',', ';', '\t'}) {
    visit_rows(text.substr(0, kMaxPreambleBytes), separator, origin, [&](const Names& cells, std::int64_t line) {
      const auto is_known = [](const std::string& cell) { return !column_named(cell).empty(); };
      if (std::ranges::count_if(cells, is_known) >= 2) header = header_from(cells, separator, line, origin);
      return !header;
    });
    if (header) return *header;
  }
  throw Error("{} {}. Give msaccucmp's result file; from a spreadsheet, save it as CSV in UTF-8.", origin,
              text.empty() ? "is empty" : "has no row that names the columns Index and CosineSimilarity");
}

/// The runs of text between separators.
Names pieces_of(std::string text, std::string_view separators) {
  std::ranges::replace_if(
      text, [&](char letter) { return separators.find(letter) != std::string_view::npos; }, ' ');
  Names pieces = split(text, ' ');
  std::erase(pieces, "");
  return pieces;
}

class RowReader {
 public:
  RowReader(const TableHeader& header, const Names& cells, char decimal_mark, std::string place)
      : header_(header), cells_(cells), decimal_mark_(decimal_mark), place_(std::move(place)) {}

  AscendRow read() const {
    const bool spills = cells_.size() > header_.width &&
                        !std::all_of(cells_.begin() + header_.width, cells_.end(), std::mem_fn(&std::string::empty));
    if (spills) {
      throw Error("{}: the row has {} cells, and the header {}. Put quotes around each cell that has a \"{}\" in it.",
                  place_, cells_.size(), header_.width, header_.separator);
    }
    AscendRow row{.index = index(),
                  .op_type = word("OpType"),
                  .node = name("NPUDump"),
                  .reference_nodes = name("GroundTruth"),
                  .tensor = name("TensorIndex"),
                  .target_type = lower_case(word("DataType")),
                  .reference_type = lower_case(word("DataType.1")),
                  .count = count(),
                  .has_counterpart = cell("NPUDump") != "*" && cell("GroundTruth") != "*",
                  .marked_as_overflow = is_yes("OverFlow"),
                  .marked_as_output = is_yes("IsOutputNode"),
                  .metrics = {.cosine = number("CosineSimilarity"),
                              .max_abs = size("MaxAbsoluteError"),
                              .relative_l2 = size("RelativeEuclideanDistance"),
                              .sides = sides(),
                              .mean_abs = size("MeanAbsoluteError")},
                  .fail_reason = word("CompareFailReason")};
    if (std::isfinite(row.metrics.cosine) && std::abs(row.metrics.cosine) > kLargestCosine) {
      refuse("CosineSimilarity", "between -1 and 1 (did a spreadsheet take the decimal point for a thousands mark?)");
    }
    return row;
  }

 private:
  std::string cell(std::string_view column) const {
    if (!header_.has(column)) return "";
    const std::size_t position = header_.positions.at(column);
    if (position < cells_.size()) return cells_[position];
    // It is mostly empty, and some programs drop empty cells from the end.
    if (column == "CompareFailReason") return "";
    throw Error("{}: the row ends before the column {}. If the file was cut short, copy it again.", place_, column);
  }

  [[noreturn]] void refuse(std::string_view column, std::string_view wanted) const {
    throw Error(
        "{}: {} is \"{}\", which is not {}. Correct or remove that row, or give the file as msaccucmp wrote it.",
        place_, column, cell(column).substr(0, kLongestQuote), wanted);
  }

  std::string word(std::string_view column) const { return is_missing(cell(column)) ? "" : cell(column); }

  std::string name(std::string_view column) const {
    const std::string text = cell(column);
    if (text.starts_with('\'') && needs_apostrophe(text)) return text.substr(1);
    return text == "NaN" ? "" : text;
  }

  double number(std::string_view column) const {
    const std::string text = cell(column);
    if (const std::optional<double> value = spreadsheet_number(text, decimal_mark_)) return *value;
    if (text.ends_with('%')) {
      const std::size_t end = text.find_last_of("0123456789") + 1;
      // A cell that is formatted as a percentage has no thousands, and may be the only one with decimals.
      const char mark = text.find(',') == std::string::npos ? '.' : ',';
      if (const auto percent = spreadsheet_number(text.substr(0, end), mark)) return *percent / 100;
    }
    if (!is_missing(text)) refuse(column, "a number");
    return AscendMetrics::kMissing;
  }

  double size(std::string_view column) const {
    const double value = number(column);
    if (value < 0) refuse(column, "zero or more");
    return value;
  }

  std::int64_t index() const {
    const double value = number("Index");
    if (!(std::abs(value) < 0x1p53) || value != std::trunc(value)) refuse("Index", "a whole number");
    return static_cast<std::int64_t>(value);
  }

  bool is_yes(std::string_view column) const {
    const std::string key = key_of(word(column));
    if (key == "yes" || key == "true") return true;
    if (!key.empty() && key != "no" && key != "false") refuse(column, "YES or NO");
    return false;
  }

  /// From "[1,3,224,224]".
  std::optional<double> count() const {
    const std::string shape = cell("Shape");
    if (!shape.starts_with('[') || shape.size() > kMaxCompoundBytes) return std::nullopt;
    double product = 1;
    for (const std::string& piece : pieces_of(shape, "[],;")) {
      const std::optional<double> extent = spreadsheet_number(piece, '.');
      if (!extent || *extent < 0) return std::nullopt;
      product *= *extent;
    }
    return product;
  }

  /// From "(0.502;2.695),(0.500;2.693)", which a spreadsheet keeps as text.
  std::optional<AscendMetrics::Sides> sides() const {
    const std::string text = cell("StandardDeviation");
    if (text.size() > kMaxCompoundBytes) return std::nullopt;
    std::vector<double> values;
    for (const std::string& piece : pieces_of(text, "(),;")) {
      const std::optional<double> value = spreadsheet_number(piece, '.');
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    if (values.size() != 4) return std::nullopt;
    return AscendMetrics::Sides{{values[0], values[1]}, {values[2], values[3]}};
  }

  /// Four of the longest numbers.
  static constexpr std::size_t kMaxCompoundBytes = 2000;

  const TableHeader& header_;
  const Names& cells_;
  char decimal_mark_;
  std::string place_;
};

/// No cosine has thousands, so any mark in one is the decimal mark. A leading zero settles it too.
char find_decimal_mark(std::string_view text, const TableHeader& header, const std::string& origin) {
  char mark = '\0';
  std::size_t rows = 0;
  visit_rows(text, header.separator, origin, [&](const Names& cells, std::int64_t line) {
    for (const auto& [column, position] : header.positions) {
      if (line <= header.line || position >= cells.size() || !spreadsheet_number(cells[position], '.')) continue;
      const std::string& cell = cells[position];
      const std::size_t at = cell.find_first_of(".,");
      if (at != std::string::npos && (column == "CosineSimilarity" || cell.starts_with('0'))) mark = cell[at];
    }
    return mark == '\0' && ++rows < kMaxRows;
  });
  return mark == '\0' ? '.' : mark;
}

/// A spreadsheet that separates by semicolons opens each line as a cell or a few, and saves those in quotes.
std::optional<std::string> without_outer_quotes(std::string_view text, const std::string& origin) {
  if (text.find("\n\"") == std::string_view::npos) return std::nullopt;
  std::string lines;
  std::int64_t written = 0;
  const auto broken = visit_rows(text, ';', origin, [&](Names cells, std::int64_t line) {
    while (cells.back().empty()) cells.pop_back();
    lines.append(line - std::exchange(written, line) - 1, '\n').append(joined(cells, ";")).push_back('\n');
    return true;
  });
  return broken ? std::nullopt : std::optional(lines);
}

}  // namespace

ResultTable parse_result_table(std::string_view text, const std::string& origin) {
  const TableHeader header = find_header(text, origin);
  const auto unquoted = header.separator == ',' ? without_outer_quotes(text, origin) : std::nullopt;
  if (unquoted) text = *unquoted;
  const char decimal_mark = find_decimal_mark(text, header, origin);
  ResultTable table{.has_relative_l2 = header.has("RelativeEuclideanDistance")};
  const auto broken = visit_rows(text, header.separator, origin, [&](const Names& cells, std::int64_t line) {
    if (line <= header.line) return true;
    if (table.rows.size() == kMaxRows) {
      throw Error("{} has more than {} rows. Give the table of one run.", origin, with_commas(kMaxRows));
    }
    table.rows.push_back(RowReader(header, cells, decimal_mark, fmt::format("{}, line {}", origin, line)).read());
    return true;
  });
  if (broken) {
    throw Error("{}, line {}: a quote is misplaced or never closed. If the file was cut short, copy it again.", origin,
                *broken);
  }
  if (table.rows.empty()) throw Error("{} has column names but no rows. Run the comparison again.", origin);
  return table;
}

ResultTable read_result_table(const std::string& path) {
  const File file = File::open(path);
  if (file.size() > kMaxBytes) {
    throw Error("{} has {}, above the limit of {} for a result table. Give the table of one run.", path,
                counted(file.size(), "byte"), with_commas(kMaxBytes));
  }
  return parse_result_table(read_text(file), path);
}

}  // namespace whydiff::formats
