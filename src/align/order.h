#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "align/matching.h"

namespace whydiff::align {

/// Some entries of one side.
struct Selection {
  const Side& side;
  std::vector<std::size_t> entries;
};

/// A rank for each tensor. The outputs of one node share a rank, and so do the model's inputs and its outputs.
using Ranks = std::vector<std::int64_t>;

/// The execution order of some tensors, given their entries on one side or on both. Nothing if it is not known.
std::optional<Ranks> execution_ranks(const std::vector<Selection>& sides);

/// The name with "#" in place of each number.
std::string pattern_of(std::string_view name);

}  // namespace whydiff::align
