#pragma once

#include <string>
#include <string_view>

#include "core/source.h"

namespace whydiff::formats {

/// An entry for a text or CSV file of numbers: rows by columns, or flat if it has one of either, or in the shape
/// that its brackets give. `columns_of` tells the rest.
TensorEntry table_entry(std::string name, const std::string& path);

/// That of two tables with two decimals. With fewer, values are more likely to be round than rounded.
constexpr double kLargestPrintingError = 0.0101;

/// The most that printing has moved a value, if the file is a table with a fixed number of decimals. Otherwise 0.
double printing_error(const std::string& path);

/// From the start of the file alone.
bool may_have_headings(const std::string& path);

/// Whether the start of a text is mostly numbers, unlike a log or a list of labels.
bool looks_like_table(std::string_view start);

}  // namespace whydiff::formats
