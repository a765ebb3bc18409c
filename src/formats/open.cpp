#include "formats/open.h"

#include <filesystem>

#include "core/error.h"
#include "formats/ascend_dump.h"
#include "formats/folder.h"
#include "formats/kind.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

using formats::Kind;
using formats::Part;

formats::Tree open_file(const std::string& path, bool operands) {
  formats::Tree tree{path};
  const Kind kind = formats::kind_of_file(path);
  if (formats::holds_several(kind)) {
    tree.parts = formats::parts_in(kind, path);
    if (!tree.parts.empty()) return tree;
    throw Error("{} is JSON, but no list of numbers, and not as Polygraphy or trtexec saves tensors. Check the path.",
                path);
  }
  Part part = kind == Kind::ascend ? formats::open_ascend_files({path}, operands, tree.notes)
                                   : Part{{}, {path, {formats::entry_for(kind, path)}, true}};
  TensorSource& source = part.source;
  source.label = path;
  if (source.entries.size() == 1) {
    // A file that the user named is refused now, not when it is first read. Text is slow to read twice.
    TensorEntry& entry = source.entries[0];
    if (auto reader = entry.open(); kind == Kind::table) entry.open = [reader] { return reader; };
  }
  tree.parts.push_back(std::move(part));
  return tree;
}

}  // namespace

formats::Tree open_tree(const std::string& path, bool operands) {
  std::error_code reported_by_open;
  const std::size_t mark = path.rfind('#');
  if (mark != std::string::npos && !fs::exists(path, reported_by_open) &&
      fs::exists(path.substr(0, mark), reported_by_open)) {
    return formats::selected(open_tree(path.substr(0, mark), operands), path.substr(mark + 1));
  }
  return fs::is_directory(path, reported_by_open) ? formats::open_folder(path, operands) : open_file(path, operands);
}

TensorSource open_tensors(const std::string& path) {
  formats::Tree tree = open_tree(path);
  formats::gather_runs(tree);
  if (tree.parts.size() == 1 || tree.parts[0].path.empty()) return std::move(tree.parts[0].source);
  Names runs;
  for (const formats::Part& part : tree.parts) runs.push_back(part.name());
  throw Error("{} holds several runs: {}. Choose one, as in '{}#{}'.", path, listed(runs, 4), path, runs[0]);
}

}  // namespace whydiff
