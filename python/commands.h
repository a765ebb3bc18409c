#pragma once

#include <variant>

#include "arguments.h"
#include "findings/report.h"

namespace whydiff::python {

using ShardCount = std::size_t;
using CommandResult = std::variant<Report, Listing, ShardCount>;

/// `verb` is a command's name, "count_shards" or "merge_shards".
CommandResult execute(const std::string& verb, const Arguments& arguments, const Options& options);

/// One task of an executor. It writes no file.
std::string run_shard(const Arguments& arguments, const Options& options);

}  // namespace whydiff::python
