#pragma once

#include <optional>
#include <string>
#include <vector>

#include "align/partners.h"
#include "core/fact.h"
#include "core/source.h"
#include "core/text.h"

namespace whydiff {

struct TensorPair {
  /// The name without its number and device.
  std::string name;
  /// The number that the target gives the tensor, else the pair's position.
  std::int64_t index = 0;
  TensorEntry reference;
  TensorEntry target;
  /// From a source that records it; else `input` for a tensor whose name says so; else unknown.
  Role role = Role::unknown;
};

struct Pairing {
  /// In execution order if `ordered`.
  std::vector<TensorPair> pairs;
  bool ordered = false;
  /// Names as their sources have them.
  Names unpaired_reference;
  Names unpaired_target;
  /// The reference's outputs that have no partner: those that it records as outputs, else its last tensor.
  Names unpaired_outputs;
  /// What was inferred, or left unpaired because it is ambiguous.
  Facts notes;
  /// "a_b = /a/b" for each pair whose names differ by more than a counter, a timestamp and a device.
  Names respelled;
};

/// Pairs two sides by name, after the `given` partners of the target's entries. A file of one tensor pairs with any
/// other single tensor.
Pairing pair_tensors(const TensorSource& reference, const TensorSource& target, const Partners& given = {});

/// Whether a name that the user typed means this pair: as `name`, as either source has it, or as the model would.
bool is_called(const TensorPair& pair, const std::string& typed);

}  // namespace whydiff
