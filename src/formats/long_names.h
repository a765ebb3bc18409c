#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// Ascend's device and tools replace a name that is too long for a file by a number, and list it in mapping.csv.
namespace whydiff::formats {

constexpr std::string_view kLongNamesFile = "mapping.csv";

/// Whether a file's name is such a number, up to its first dot.
bool is_made_up_name(std::string_view file);

/// The true names of one folder's files. Nothing is read until a name is a number.
class LongNames {
 public:
  /// The name that the file at this path was meant to have. Throws if the list in its own folder is damaged.
  std::string of(const std::string& path);

 private:
  std::optional<std::map<std::string, std::string>> names_;
};

}  // namespace whydiff::formats
