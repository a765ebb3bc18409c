#include "formats/folder.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <unordered_set>

#include "core/error.h"
#include "formats/ascend_dump.h"
#include "formats/ascend_names.h"
#include "formats/facts.h"
#include "formats/folder_listing.h"
#include "formats/kind.h"
#include "formats/long_names.h"
#include "formats/manifest.h"
#include "formats/npy.h"
#include "formats/numbers.h"
#include "formats/openvino_dump.h"
#include "formats/rknn_snapshot.h"
#include "platform/system.h"

namespace whydiff::formats {
namespace {

/// Fewer files of a doubtful kind, beside a dump, are taken for strays: a log of timings, a model's weights.
constexpr std::size_t kLeastToBeADump = 3;

bool mentions(const std::string& file, std::initializer_list<std::string_view> words) {
  const std::string name = lower_case(file);
  return std::ranges::any_of(words, [&](std::string_view word) { return has_word(name, word); });
}

/// Removes the files that lie beside a folder's dump, and returns their names.
Names remove_strays(Folder& folder) {
  Names strays;
  std::size_t trusted = 0;
  std::unordered_set<std::string> stems;
  for (auto& [kind, files] : folder.files) {
    const bool belongs =
        trusted == 0 || kind <= Kind::raw || (files.size() > trusted && files.size() >= kLeastToBeADump);
    const bool may_hold_ends = kind != Kind::table && (kind == Kind::binary || !folder.files.contains(Kind::npy));
    if (folder.files.size() == 1) break;
    std::erase_if(files, [&](const std::string& file) {
      const bool wanted = belongs || (may_hold_ends && mentions(file, {"input", "inputs", "output", "outputs"}));
      if (wanted && (stems.emplace(without_widening(stem_of(file))).second || trusted == 0)) return false;
      strays.push_back(file);
      return true;
    });
    trusted += files.size();
  }
  return strays;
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

/// The files that hold one tensor each, and Ascend's.
Part loose_tensors(const Folder& folder, const std::string& label, bool operands, Facts& notes) {
  Part part{folder.path, {label}};
  TensorSource& source = part.source;
  LongNames long_names;
  for (auto [kind, files] : folder.files) {
    if (holds_several(kind) || kind == Kind::openvino) continue;
    if (kind == Kind::npy && folder.has_manifest) files = add_recorded(folder.prefix, files, source);
    for (std::string& file : files) file.insert(0, folder.prefix);
    if (kind == Kind::ascend && !files.empty()) {
      Part device = open_ascend_files(files, operands, notes);
      source.ordered = device.source.ordered && source.entries.empty();
      source.entries.insert(source.entries.end(), device.source.entries.begin(), device.source.entries.end());
      part.clues = std::move(device.clues);
      continue;
    }
    source.ordered = source.ordered && files.empty();
    source.entries.reserve(source.entries.size() + files.size());
    for (const std::string& file : files) {
      TensorEntry& entry = source.entries.emplace_back(entry_for(kind, file));
      if (is_made_up_name(entry.name)) entry.name = stem_of(long_names.of(file));
    }
  }
  if (!source.true_names) adopt_ascend_names(part, operands, notes);
  return part;
}

/// The tensors of a folder of an RKNN snapshot.
std::optional<Part> snapshot_part(const Folder& folder, Names& strays) {
  Names files;
  for (const auto& [kind, its] : folder.files) {
    if (kind != Kind::npy && kind != Kind::table) return std::nullopt;
    files.insert(files.end(), its.begin(), its.end());
  }
  return folder.has_manifest ? std::nullopt : open_rknn_files(folder.prefix, files, strays);
}

void add_inferences(const Folder& folder, const std::string& label, bool operands, Tree& tree) {
  const auto files = folder.files.find(Kind::openvino);
  if (files == folder.files.end() || files->second.empty()) return;
  Names paths = files->second;
  for (std::string& file : paths) file.insert(0, folder.prefix);
  for (Part& part : open_openvino_files(paths, operands, tree.notes)) {
    part.path.insert(part.path.begin(), folder.path.begin(), folder.path.end());
    part.source.label = label;
    tree.parts.push_back(std::move(part));
  }
}

/// A damaged file stands in for its tensors, so that it is reported while the others are compared.
std::vector<Part> parts_or_failure(Kind kind, const std::string& path) {
  try {
    return parts_in(kind, path);
  } catch (const Error& error) {
    return {{{}, {path, {failing_entry(stem_of(path), path, error)}}}};
  }
}

/// "model-00001-of-00003.safetensors" says how many files there must be.
void add_missing_shards(const Folder& folder, Tree& tree) {
  if (!folder.files.contains(Kind::safetensors)) return;
  std::map<std::pair<std::string, std::int64_t>, Names> sets;
  for (const std::string& file : folder.files.at(Kind::safetensors)) {
    const Names words = split(stem_of(file), '-');
    const auto total = words.size() > 3 && words[words.size() - 2] == "of" ? shape_from(words.back()) : std::nullopt;
    if (total) sets[{joined({words.begin(), words.end() - 3}, "-"), total->front()}].push_back(folder.prefix + file);
  }
  for (const auto& [set, paths] : sets) {
    if (std::ssize(paths) >= set.second) continue;
    const Error error("{} is one of {} shards, and its folder has only {}. Copy the others, or give one shard's path.",
                      paths[0], set.second, paths.size());
    tree.parts.push_back({folder.path, {paths[0], {failing_entry(set.first + " (missing shards)", paths[0], error)}}});
  }
}

/// Files with different tensors, such as shards, make up one part. Those that repeat names each get their own.
void add_containers(const Folder& folder, Tree& tree) {
  std::vector<std::pair<std::string, Part>> found;
  std::map<std::string, std::string> homes;
  bool repeats = false;
  for (const auto& [kind, files] : folder.files) {
    if (!holds_several(kind)) continue;
    for (const std::string& file : files) {
      for (Part& part : parts_or_failure(kind, folder.prefix + file)) {
        for (const TensorEntry& entry : part.source.entries) {
          repeats = homes.try_emplace(entry.name, file).first->second != file || repeats;
        }
        found.emplace_back(stem_of(file), std::move(part));
      }
    }
  }
  for (auto& [stem, part] : found) {
    if (repeats && !part.is_run && !names_a_run(stem) && part.source.entries.size() == 1) {
      part.source.entries[0].name = stem;
    } else if (repeats || names_a_run(stem)) {
      part.path.insert(part.path.begin(), stem);
    }
    part.path.insert(part.path.begin(), folder.path.begin(), folder.path.end());
    tree.parts.push_back(std::move(part));
  }
}

}  // namespace

Tree open_folder(const std::string& path, bool operands) {
  Tree tree{path};
  std::vector<Folder> folders = list_folders(path);
  const auto is_doubtful = [](const Folder& folder) { return folder.files.begin()->first >= Kind::binary; };
  const bool has_trusted = !std::ranges::all_of(folders, is_doubtful);
  Names strays;
  std::set<Names> snapshot_sides;
  for (Folder& folder : folders) {
    const std::string place =
        folder.prefix.substr(std::min(folder.prefix.size(), path.size() + !file_name_of(path).empty()));
    const std::string& label = place.empty() ? path : folder.prefix;
    // Below a side of a snapshot lie the board's own files, which the toolkit has converted.
    if (!folder.path.empty() && snapshot_sides.contains({folder.path.begin(), folder.path.end() - 1})) {
      strays.push_back(place);
      continue;
    }
    if (std::optional<Part> side = snapshot_part(folder, strays)) {
      snapshot_sides.insert(side->path = folder.path);
      side->source.label = folder.path.empty() ? path : label;
      tree.parts.push_back(std::move(*side));
      continue;
    }
    for (const std::string& file : remove_strays(folder)) strays.push_back(place + file);
    const Names& first = folder.files.begin()->second;
    if (has_trusted && is_doubtful(folder) && folder.path.empty() && first.size() < kLeastToBeADump) {
      strays.insert(strays.end(), first.begin(), first.end());
      continue;
    }
    Part loose = loose_tensors(folder, label, operands, tree.notes);
    if (!loose.source.entries.empty()) tree.parts.push_back(std::move(loose));
    add_inferences(folder, label, operands, tree);
    add_containers(folder, tree);
    add_missing_shards(folder, tree);
  }
  if (tree.parts.empty()) {
    throw Error("{} has no npy files, nor any other dump that whydiff reads. Give the folder that holds the dump.",
                path);
  }
  if (!strays.empty()) tree.notes.emplace_back(FormatFact{format_facts::LeftOut{path, strays}});
  return tree;
}

}  // namespace whydiff::formats
