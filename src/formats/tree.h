#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fact.h"
#include "core/source.h"
#include "core/text.h"
#include "formats/clues.h"

namespace whydiff::formats {

/// The tensors of one folder, of one file that holds several, or of one iteration in such a file.
struct Part {
  /// The folders, files and runners that lead to it from the dump's own path.
  Names path;
  TensorSource source;
  /// Whether it is known to be a whole run, and not a group of one run's tensors.
  bool is_run = false;
  Clues clues;

  std::string name() const { return joined(path, "/"); }
};

/// Everything below one path.
struct Tree {
  std::string label;
  std::vector<Part> parts;
  /// Sentences for the user about what was left out or converted.
  Facts notes;
};

/// Leaves one part for each step, rank or sample, in their order. Other subfolders become part of the tensors' names,
/// since some dumpers make a folder of each "/".
void gather_runs(Tree& tree);

/// Keeps the parts whose paths hold the word, or if there are none, the tensors whose names do.
Tree selected(Tree tree, std::string_view word);

/// Whether the text holds the word with no letter or digit against it.
bool has_word(std::string_view text, std::string_view word);
/// "step_3", "rank0", "Result_1", "7" and the like.
bool names_a_run(std::string_view folder);
/// Of those, the ones that run side by side.
bool names_a_rank(std::string_view folder);

void check_tensor_count(std::size_t count, const std::string& path);

}  // namespace whydiff::formats
