#pragma once

#include "commands/fix/mixing.h"
#include "core/fact.h"

namespace whydiff {

/// Checks versions of a model on ONNX Runtime and OpenVINO.
class Loaders {
 public:
  /// A runtime that is not installed is left out, which `notes` then says.
  Loaders(const Model& original, double timeout, Facts& notes);

  /// The runtimes' names and versions, if all load it. One that refuses the original too is dropped, with a note.
  std::optional<Names> load(const Model& model);
  /// The same, but a refusal is only noted.
  Names load_where_possible(const Model& model);
  /// Leaves unconverted the kinds of operator that a runtime refuses in f16.
  void find_unsupported(Mixer& mixer);
  /// The last refusal.
  const std::string& refusal() const { return refusal_; }

 private:
  /// The runtime's name and version, or "" if it refuses.
  std::string load_on(const std::string& spec, const Model& model);

  const Model& original_;
  double timeout_;
  Facts& notes_;
  Names specs_;
  std::string refusal_;
};

}  // namespace whydiff
