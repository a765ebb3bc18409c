#pragma once

#include <map>
#include <string>

#include "align/partners.h"
#include "core/fact.h"
#include "core/source.h"
#include "ir/graph.h"

namespace whydiff {

/// A dump's tensors under the names that a model gives them.
struct Binding {
  /// Graph inputs and node outputs. An entry's `index` is set if the dump numbers it, in its name or otherwise.
  std::map<std::string, TensorEntry> tensors;
  /// Entries that match nothing in the model, or several things equally well.
  Names unbound;
  /// What was inferred or is ambiguous.
  Facts notes;
  /// Each entry that has another name than its tensor, with that tensor.
  NamePairs respelled;
  /// Of the unbound, those whose tensor another entry names too.
  Names repeated;
};

/// Matches entries named after a tensor or after the node that makes it, however the name was sanitised.
/// The `given` partners, and the positions of ONNX's test data, come before names.
Binding bind_to_graph(const TensorSource& source, const Graph& graph, const Partners& given = {});

}  // namespace whydiff
