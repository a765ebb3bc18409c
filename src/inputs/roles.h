#pragma once

#include <initializer_list>
#include <string_view>

#include "ir/edges.h"

// What a model's inputs are for, as far as their names and their readers show.

namespace whydiff {

enum class InputRole : std::uint8_t {
  /// 1 keeps a place, and 0 hides it.
  mask,
  /// It is added to scores.
  additive_mask,
  real,
  /// One truth value.
  flag,
  /// A merged decoder's choice of the branch that reads the past.
  uses_cache,
  truth_values,
  segment,
  position,
  token,
  index,
  length,
  past_length,
  total_length,
  /// The total length less one.
  last_position,
  bytes,
  integer,
};

struct InputUse {
  InputRole role = InputRole::real;
  /// Of the smallest table that it indexes.
  std::optional<std::int64_t> rows;
  /// Whether the size of a tensor or the length of a loop may follow from its values.
  bool decides_sizes = false;
};

/// The input must have a type.
InputUse use_of(const Graph& graph, const Edges& edges, const ValueInfo& input, const Shape& shape);

/// In any case of letters.
bool mentions(const std::string& name, std::initializer_list<std::string_view> words);

}  // namespace whydiff
