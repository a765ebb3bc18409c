#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/tree.h"

// What rknn-toolkit2's accuracy_analysis writes: golden/, simulator/ and, with a board, runtime/. Each has a text file
// for every tensor, and may have the same as npy files in npy/.
namespace whydiff::formats {

constexpr std::string_view kRknnNamesFile = "map_name_to_file.txt";
constexpr std::string_view kRknnReportFile = "error_analysis.txt";

/// The files of a folder, under their true names and in execution order, if a snapshot's list of names lies in it or
/// up to two folders above, and names most of them. `prefix` ends with a slash. Adds the others to `strays`.
std::optional<Part> open_rknn_files(const std::string& prefix, const Names& files, Names& strays);

}  // namespace whydiff::formats
