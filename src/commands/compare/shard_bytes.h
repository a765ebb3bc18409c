#pragma once

#include <string>
#include <string_view>

#include "commands/compare/comparison.h"

namespace whydiff {

struct ShardResult {
  /// Of the tensors that the shard listed.
  std::size_t fingerprint = 0;
  PartialResults done;
};

std::string without(std::string text, const std::string& omitted);

/// Keeps every bit of every number. `omitted` is taken out of every text.
std::string to_bytes(const ShardResult& result, const std::string& omitted);
ShardResult from_bytes(std::string_view bytes);

}  // namespace whydiff
