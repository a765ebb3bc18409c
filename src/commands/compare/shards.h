#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "commands/compare/compare.h"

// `compare`, divided among processes that see the same files. Whoever calls these schedules them.
namespace whydiff {

struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
  /// The working folder of the process that divided the work, which relative paths start from.
  std::string folder;
};

/// How many shards there is work for, up to `most`. Throws on whatever listing the dumps shows to be wrong.
std::size_t count_shards(const CompareRequest& request, std::size_t most);

/// With a model, or with as many runs as shards, a shard is whole runs. Otherwise it is a stretch of each run's pairs.
/// The bytes are for this build of whydiff alone, and are not a format to store.
std::string compare_shard(const CompareRequest& request, const Options& options, const Shard& shard);

/// What `compare` would give, from the bytes of every shard in their order.
Report merge_shards(const CompareRequest& request, const Options& options, const std::vector<std::string_view>& shards);

}  // namespace whydiff
