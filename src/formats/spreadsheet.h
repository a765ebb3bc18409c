#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/text.h"

/// CSV as spreadsheets save it.
namespace whydiff::formats {

/// The most that a spreadsheet has.
constexpr std::size_t kMaxColumns = 16'384;
/// Far above a row that lists every operator of a fused model.
constexpr std::size_t kMaxRowBytes = 1 << 20;

/// Gets a row's cells, trimmed, and the number of the line on which it starts. Gives false to stop.
using RowVisitor = std::function<bool(const Names& cells, std::int64_t line)>;

/// Visits the rows that have something in them. Gives the line of a row whose quotes are broken, where it stopped.
/// Throws if a row is past those limits.
std::optional<std::int64_t> visit_rows(std::string_view text, char separator, const std::string& origin,
                                       const RowVisitor& visit);

/// A number with either decimal mark and any grouping of thousands, or "nan" or "inf". `decimal_mark` settles only
/// the likes of "1,234". Nothing for other text.
std::optional<double> spreadsheet_number(std::string_view cell, char decimal_mark);

}  // namespace whydiff::formats
