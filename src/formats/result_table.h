#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/ascend_results.h"

namespace whydiff::formats {

/// Ascend's result table.
struct ResultTable {
  /// In the file's order, and never empty.
  std::vector<AscendRow> rows;
  bool has_relative_l2 = false;
};

ResultTable read_result_table(const std::string& path);
/// `origin` names the text in messages.
ResultTable parse_result_table(std::string_view text, const std::string& origin);

}  // namespace whydiff::formats
