#pragma once

#include "align/facts.h"
#include "core/source.h"
#include "core/text.h"

namespace whydiff {

inline TensorSource folder_of(const Names& names) {
  TensorSource source{.label = "dump"};
  for (const std::string& name : names) source.entries.push_back({name, "dump/" + name + ".npy"});
  return source;
}

inline TensorSource archive_of(const Names& names) {
  TensorSource source = folder_of(names);
  source.ordered = true;
  return source;
}

/// As `whydiff dump` writes it: the first tensor is the input and the last the output.
inline TensorSource recording_of(const Names& names) {
  TensorSource source = archive_of(names);
  source.true_names = true;
  for (std::size_t i = 0; i < names.size(); ++i) {
    source.entries[i].index = i;
    source.entries[i].role = i + 1 == names.size() ? Role::output : i == 0 ? Role::input : Role::intermediate;
  }
  return source;
}

/// The notes of one kind.
template <typename Kind>
std::vector<Kind> noted(const Facts& notes) {
  std::vector<Kind> found;
  for (const Fact& note : notes) {
    if (const Kind* kind = note.as<AlignFact, Kind>()) found.push_back(*kind);
  }
  return found;
}

}  // namespace whydiff
