#include "formats/long_names.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "formats/bounds.h"
#include "formats/spreadsheet.h"
#include "platform/encoding.h"
#include "platform/folders.h"
#include "platform/guard.h"
#include "platform/system.h"

namespace whydiff::formats {
namespace fs = std::filesystem;
namespace {

using NameMap = std::map<std::string, std::string>;

/// The device's numbers have 16 digits or more, and the converter's are 32 in hexadecimal.
constexpr std::size_t kLeastDigits = 10;
/// Converted files are often put below the device's, and the device's lie five folders deep.
constexpr int kFoldersAbove = 5;

std::string file_of(const std::string& path) { return path.substr(path.find_last_of("/\\") + 1); }

/// Keeps the names that are there already.
void read_list(const std::string& path, NameMap& names) {
  count_as_read(path);
  const File file = File::open(path);
  if (file.size() > kMaxNameListBytes) {
    throw Error("{} is above the limit of {} MiB. Keep only this dump's lines.", path, kMaxNameListBytes >> 20);
  }
  const std::string text = read_text(file);
  const auto refuse = [&](std::int64_t line) {
    throw Error("{} does not give a number and a file's name on line {}. Copy it again with the dump.", path, line);
  };
  // A spreadsheet may have saved it again.
  const char separator = text.find(',') != std::string::npos ? ',' : text.find(';') != std::string::npos ? ';' : '\t';
  const auto broken = visit_rows(text, separator, path, [&](Names cells, std::int64_t line) {
    std::erase(cells, "");
    const auto number = std::ranges::find_if(cells, is_made_up_name, file_of);
    // Its heading, or a line about something else.
    if (number == cells.end()) return true;
    if (cells.size() != 2) refuse(line);
    names.try_emplace(file_of(*number), file_of(cells[number == cells.begin() ? 1 : 0]));
    return true;
  });
  if (broken) refuse(*broken);
}

NameMap read_lists(const std::string& file) {
  NameMap names;
  std::error_code absent;
  const fs::path own = fs::path(file).replace_filename(kLongNamesFile);
  if (fs::is_regular_file(own, absent)) read_list(own.string(), names);
  fs::path folder = normal_path(file).parent_path();
  for (int up = 0; up < kFoldersAbove && folder.has_relative_path(); ++up) {
    folder = folder.parent_path();
    try {
      if (fs::is_regular_file(folder / kLongNamesFile, absent)) read_list((folder / kLongNamesFile).string(), names);
    } catch (const Error&) {
      // One that is not the dump's own may be anything.
      continue;
    }
  }
  return names;
}

}  // namespace

bool is_made_up_name(std::string_view file) {
  const std::string_view start = file.substr(0, file.find('.'));
  return start.size() >= kLeastDigits && start.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string LongNames::of(const std::string& path) {
  std::string file(file_name_of(path));
  if (!is_made_up_name(file)) return file;
  if (!names_) names_ = read_lists(path);
  if (const auto listed = names_->find(file); listed != names_->end()) return listed->second;
  // Converting a device's file adds to its number.
  const std::size_t dot = std::min(file.find('.'), file.size());
  const auto listed = names_->find(file.substr(0, dot));
  return listed == names_->end() ? file : listed->second + file.substr(dot);
}

}  // namespace whydiff::formats
