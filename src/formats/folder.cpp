#include "formats/folder.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "core/text.h"
#include "formats/manifest.h"
#include "formats/npy.h"

namespace whydiff::formats {
namespace fs = std::filesystem;
namespace {

struct Listing {
  Names npy_files;
  /// Subfolders and npz files, which the user may have meant.
  Names containers;
  bool has_manifest = false;
};

Listing list(const std::string& path) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator item(path, error); !error && item != fs::directory_iterator(); item.increment(error)) {
    std::string name = item->path().filename();
    // macOS leaves a "._name" beside each file that it copies.
    if (name.starts_with("._")) continue;
    std::error_code unreadable;
    const bool is_folder = item->is_directory(unreadable);
    if (!is_folder && has_npy_extension(name)) {
      listing.npy_files.push_back(std::move(name));
    } else if (name == kManifestName) {
      listing.has_manifest = true;
    } else if (is_folder || lower_case(name).ends_with(".npz")) {
      listing.containers.push_back(std::move(name));
    }
  }
  if (error) throw Error("cannot list {}: {}. Check the path and its permissions.", path, error.message());
  std::ranges::sort(listing.npy_files);
  std::ranges::sort(listing.containers);
  return listing;
}

/// Adds the recorded tensors whose files are still there, and returns the files that the manifest does not know.
Names add_recorded(const std::string& prefix, const Names& files, TensorSource& source) {
  const Manifest manifest = read_manifest(prefix + std::string(kManifestName));
  std::vector<bool> recorded(files.size());
  for (const ManifestEntry& tensor : manifest.tensors) {
    const auto file = std::ranges::lower_bound(files, tensor.file);
    if (file == files.end() || *file != tensor.file) continue;
    recorded[file - files.begin()] = true;
    TensorEntry& entry = source.entries.emplace_back(npy_entry(tensor.name, prefix + tensor.file));
    entry.index = tensor.index;
    entry.role = tensor.role;
  }
  if (source.entries.empty()) return files;
  Names added;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!recorded[i]) added.push_back(files[i]);
  }
  source.true_names = true;
  source.ordered = added.empty();
  source.precision = manifest.precision;
  return added;
}

}  // namespace

TensorSource open_folder(const std::string& path) {
  Listing listing = list(path);
  if (listing.npy_files.empty() && listing.containers.empty()) {
    throw Error("{} has no npy files. Give the folder that holds the dump.", path);
  }
  if (listing.npy_files.empty()) {
    throw Error("{} has no npy files. Give the path of one dump in it: {}.", path, listed(listing.containers, 4));
  }
  const std::string prefix = fs::path(path) / "";
  TensorSource source{.label = path};
  source.entries.reserve(listing.npy_files.size());
  if (listing.has_manifest) listing.npy_files = add_recorded(prefix, listing.npy_files, source);
  for (const std::string& file : listing.npy_files) {
    source.entries.push_back(npy_entry(without_npy_extension(file), prefix + file));
  }
  return source;
}

}  // namespace whydiff::formats
