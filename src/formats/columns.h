#pragma once

#include <map>
#include <optional>

#include "core/text.h"
#include "formats/views.h"

namespace whydiff::formats {

/// What a table says besides its values.
struct Columns {
  /// A first column that only numbers the rows, and is not among the values.
  struct Counter {
    std::string heading;
    double first = 0;
  };

  /// 0 unless the values are rows by columns.
  std::int64_t count = 0;
  /// One for each column, or none.
  Names headings;
  /// Whether they are the words of a comment, which may have one for each column by chance.
  bool may_be_remark = false;
  std::optional<Counter> counter;
  /// The cells of each column of words, by its heading. They are not among the values.
  std::map<std::string, Names> words;
  /// The most that printing a fixed number of decimals has moved a value.
  double printing_error = 0;
  /// Whether PyTorch or TensorFlow printed it.
  bool is_network_tensor = false;
  /// The headings of the columns that the other side lacks, and that are not among the values.
  Names unpaired;
};

/// The same values, as a table.
Reader with_columns(Reader values, Columns columns);
/// Null unless the reader is a table as it was read or selected. It lives as long as the reader.
const Columns* columns_of(const Reader& reader);

/// Stands for the counter among the positions of columns.
constexpr std::int64_t kCounter = -1;
/// Those columns of a table with headings, in that order. The others are `unpaired`.
Reader selected_columns(const Reader& table, const Shape& positions);

}  // namespace whydiff::formats
