#include "formats/rknn_snapshot.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "core/error.h"
#include "formats/bounds.h"
#include "formats/kind.h"
#include "formats/npy.h"
#include "platform/encoding.h"
#include "platform/guard.h"

namespace whydiff::formats {
namespace fs = std::filesystem;
namespace {

/// From golden/npy to the snapshot.
constexpr int kFoldersToSnapshot = 2;
constexpr std::string_view kBlanks = " \t\r";

struct Listed {
  std::string name;
  std::string stem;
};

std::optional<fs::path> snapshot_around(const std::string& prefix) {
  std::error_code absent;
  fs::path folder = fs::path(prefix).parent_path();
  for (int up = 0; up <= kFoldersToSnapshot; ++up, folder /= "..") {
    if (fs::is_regular_file(folder / kRknnNamesFile, absent)) return folder;
  }
  return std::nullopt;
}

/// Two columns padded with spaces, under a heading and a rule.
std::vector<Listed> read_names(const std::string& path) {
  count_as_read(path);
  const File file = File::open(path);
  if (file.size() > kMaxNameListBytes) {
    throw Error("{} is above the limit of {} MiB. Make the snapshot again.", path, kMaxNameListBytes >> 20);
  }
  std::string text = read_text(file);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::vector<Listed> tensors;
  std::int64_t number = 0;
  for (std::string line : split(text, '\n')) {
    ++number;
    line.erase(line.find_last_not_of(kBlanks) + 1);
    line.erase(0, line.find_first_not_of(kBlanks));
    if (line.find_first_not_of('-') == std::string::npos || line.ends_with("file_name")) continue;
    const std::size_t gap = line.find_last_of(kBlanks);
    if (gap == std::string::npos || !(line.ends_with(".txt") || line.ends_with(".npy"))) {
      throw Error("{} does not give a tensor and its file on line {}. Copy it again with the snapshot.", path, number);
    }
    tensors.push_back({line.substr(0, line.find_last_not_of(kBlanks, gap) + 1), stem_of(line.substr(gap + 1))});
    check_tensor_count(tensors.size(), path);
  }
  if (tensors.empty()) throw Error("{} lists no tensors. Copy it again with the snapshot.", path);
  return tensors;
}

}  // namespace

std::optional<Part> open_rknn_files(const std::string& prefix, const Names& files, Names& strays) {
  const std::optional<fs::path> snapshot = snapshot_around(prefix);
  if (!snapshot) return std::nullopt;
  const std::vector<Listed> tensors = read_names((*snapshot / kRknnNamesFile).string());
  std::map<std::string, std::string> unlisted;
  for (const std::string& file : files) unlisted.emplace(stem_of(file), file);
  // Of names that differ only in what a file's cannot hold, the last has overwritten the others.
  std::map<std::string, const Listed*> owners;
  for (const Listed& tensor : tensors) owners[tensor.stem] = &tensor;

  Part part{.source = {.ordered = true, .true_names = true}, .clues = {.is_rewritten = true}};
  for (const Listed& tensor : tensors) {
    const auto file = unlisted.find(tensor.stem);
    if (file == unlisted.end() || owners.at(tensor.stem) != &tensor) continue;
    TensorEntry& entry = part.source.entries.emplace_back(entry_for(kind_by_name(file->second), prefix + file->second));
    entry.name = tensor.name;
    entry.index = &tensor - tensors.data();
    unlisted.erase(file);
    std::error_code absent;
    const std::string golden = (*snapshot / "golden" / "npy" / (tensor.stem + ".npy")).string();
    if (!fs::is_regular_file(golden, absent)) continue;
    count_as_read(golden);
    part.clues.unrounded[tensor.name] = npy_entry(tensor.name, golden);
  }
  if (part.source.entries.size() <= unlisted.size()) return std::nullopt;
  for (const auto& [stem, file] : unlisted) strays.push_back(file);
  return part;
}

}  // namespace whydiff::formats
