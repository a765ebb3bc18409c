#pragma once

#include <map>
#include <optional>
#include <vector>

#include "align/map_file.h"
#include "align/partners.h"
#include "formats/tree.h"

namespace whydiff {

/// One side's tensors, with what the user said of them.
struct Described {
  /// Typed, shaped and dequantized, and without those to ignore.
  TensorSource source;
  Partners partners;
  /// By entry name.
  std::map<std::string, formats::Layout> layouts;
  formats::Clues clues;

  std::optional<formats::Layout> layout_of(const TensorEntry& entry) const;
};

/// `dtype` is for files that do not say theirs, and for unsigned integers that hold its bits.
Described described(TensorSource source, const std::vector<Rule>& rules, std::optional<DType> dtype);

/// Throws if a rule names no tensor, as a misspelt one does.
void check_rules(const std::vector<Rule>& rules, const formats::Tree& tree);

/// The reader in the type that `--dtype` gives, if that applies to it.
formats::Reader with_default_type(const formats::Reader& reader, DType dtype);

}  // namespace whydiff
