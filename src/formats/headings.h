#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/text.h"

namespace whydiff::formats {

/// A line above a table's values, split as its rows are.
using HeadingLine = Names;

/// "# made by savetxt" and "Run 5" may have a word for each column by chance. `is_delimited` says that the line has
/// separators other than spaces.
bool is_prose(const HeadingLine& cells, bool is_delimited);

/// The names of a table's columns, among lines that may also be titles or units. Empty if none names them.
Names headings_among(const std::vector<HeadingLine>& lines, std::size_t columns);

/// A table's columns of words, such as the names of its runs.
class WordColumns {
 public:
  WordColumns() = default;
  /// Those that have a word in the first row. A table needs headings to have any, and a number.
  WordColumns(const Names& headings, const std::vector<std::string_view>& first_row);

  /// Moves a row's words here. Throws if it has none where the first row has.
  void take_from(std::vector<std::string_view>& row, const std::string& path, std::int64_t line);
  /// Removes their headings from the lines that have a cell for each column.
  void remove_from(std::vector<HeadingLine>& lines) const;
  std::map<std::string, Names> by_heading() const;

 private:
  struct Column {
    std::size_t position = 0;
    std::string heading;
    Names words;
  };

  /// The last first.
  std::vector<Column> columns_;
  std::size_t width_ = 0;
  std::int64_t first_line_ = 0;
};

}  // namespace whydiff::formats
