#pragma once

#include <string>
#include <vector>

#include "core/text.h"

namespace whydiff::formats {

/// A line above a table's values, split as its rows are.
struct HeadingLine {
  Names cells;
  std::int64_t line = 0;
};

/// The names of a table's columns, among lines that may also be titles, remarks or units. Empty if none names them.
Names headings_among(const std::vector<HeadingLine>& lines, std::size_t columns);

}  // namespace whydiff::formats
