#include "formats/folder_listing.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/error.h"
#include "formats/ascend_header.h"
#include "formats/bounds.h"
#include "formats/long_names.h"
#include "formats/manifest.h"
#include "formats/printed_array.h"
#include "formats/rknn_snapshot.h"
#include "formats/table.h"
#include "platform/folders.h"
#include "platform/guard.h"

namespace whydiff::formats {
namespace fs = std::filesystem;
namespace {

/// A file whose extension many other things have must also look like a dump.
Kind kind_in_folder(const std::string& prefix, const std::string& file) {
  const Kind kind = kind_by_name(file);
  if (kind == Kind::onnx_tensor && (file.ends_with("model.pb") || file.ends_with("graph.pb"))) return Kind::other;
  if (file == kRknnNamesFile || file == kRknnReportFile) return Kind::other;
  const bool is_number = kind == Kind::ascend && is_made_up_name(file);
  if (kind != Kind::table && kind != Kind::json && !is_number) return kind;
  try {
    std::error_code absent;
    if (is_number) {
      const bool is_dumped = fs::exists(prefix + std::string(kLongNamesFile), absent) ||
                             starts_like_ascend_file(start_of(prefix + file, kAscendSignatureBytes));
      return is_dumped ? kind : Kind::other;
    }
    const std::string start = text_at_start_of(prefix + file);
    if (file == kLongNamesFile && is_made_up_name(start.substr(0, start.find_first_of(",;\t")))) return Kind::other;
    const auto has = [&](std::string_view key) { return start.find(key) != std::string::npos; };
    if (kind == Kind::table ? looks_like_table(start) : starts_like_printed_array(start)) return Kind::table;
    return kind == Kind::json && (has("\"lst\"") || has("\"array\"") || has("\"dimensions\"")) ? kind : Kind::other;
  } catch (const Error&) {
    return Kind::other;
  }
}

class Walker {
 public:
  explicit Walker(const std::string& root) : root_(root) { visit({}, (fs::path(root) / "").string()); }

  std::vector<Folder> folders;

 private:
  void visit(const Names& path, const std::string& prefix) {
    if (path.size() > kMaxFolderDepth) {
      throw Error("{} has folders nested more than {} deep. Give the one that holds the dump.", root_, kMaxFolderDepth);
    }
    // Links may lead in circles.
    if (!visited_.insert(resolved_path(prefix)).second) return;
    Folder folder{path, prefix};
    Names subfolders = list(folder);
    for (auto& [kind, files] : folder.files) std::ranges::sort(files);
    if (!folder.files.empty()) folders.push_back(std::move(folder));
    std::ranges::sort(subfolders);
    for (const std::string& name : subfolders) {
      Names deeper = path;
      deeper.push_back(name);
      visit(deeper, prefix + name + "/");
    }
  }

  /// Returns the subfolders.
  Names list(Folder& folder) {
    Names subfolders;
    const std::error_code error = list_folder(folder.prefix, [&](std::string name, bool is_file) {
      check_tensor_count(++items_, root_);
      // macOS leaves a "._name" beside each file that it copies, and a folder of them in an archive.
      if (name.starts_with("._") || name == "__MACOSX") return;
      std::error_code unreadable;
      if (!is_file && fs::is_directory(folder.prefix + name, unreadable)) {
        if (!name.starts_with('.')) subfolders.push_back(std::move(name));
      } else if (name == kManifestName) {
        count_as_read(folder.prefix + name);
        folder.has_manifest = true;
      } else if (const Kind kind = kind_in_folder(folder.prefix, name); kind != Kind::other) {
        count_as_read(folder.prefix + name);
        folder.files[kind].push_back(std::move(name));
      }
    });
    if (error && folder.path.empty()) {
      throw Error("cannot list {}: {}. Check the path and its permissions.", root_, error.message());
    }
    return subfolders;
  }

  const std::string& root_;
  std::set<fs::path> visited_;
  std::size_t items_ = 0;
};

/// Where a folder has each tensor as text and again in npy/, as RKNN's do, the npy files stand for it.
void prefer_npy_folders(std::vector<Folder>& folders) {
  std::map<std::string, Folder*> by_prefix;
  for (Folder& folder : folders) by_prefix[folder.prefix] = &folder;
  for (Folder& folder : folders) {
    const auto inner = by_prefix.find(folder.prefix + "npy/");
    if (inner == by_prefix.end() || folder.files.size() != 1 || !folder.files.contains(Kind::table)) continue;
    Folder& arrays = *inner->second;
    if (!arrays.files.contains(Kind::npy)) continue;
    const Names& texts = folder.files.at(Kind::table);
    const auto has_array = [&](const std::string& text) {
      return std::ranges::binary_search(arrays.files.at(Kind::npy), stem_of(text) + ".npy");
    };
    if (2 * std::ranges::count_if(texts, has_array) <= std::ssize(texts)) continue;
    // A tensor that has lost its npy file is still there as text.
    for (const std::string& text : texts) {
      if (!has_array(text)) arrays.files[Kind::table].push_back("../" + text);
    }
    arrays.path = folder.path;
    folder.files.clear();
  }
  std::erase_if(folders, [](const Folder& folder) { return folder.files.empty(); });
}

}  // namespace

std::vector<Folder> list_folders(const std::string& root) {
  std::vector<Folder> folders = Walker(root).folders;
  prefer_npy_folders(folders);
  return folders;
}

}  // namespace whydiff::formats
