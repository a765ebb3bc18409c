#include "commands/compare/shards.h"

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "commands/compare/shard_bytes.h"
#include "core/error.h"
#include "onset/dump_advisor.h"

namespace whydiff {
namespace {

/// Shards find their work by position, so they must all have listed the same tensors.
std::size_t fingerprint_of(const PairedRuns& runs) {
  return std::hash<std::string>()(joined(runs.tensor_names(), "\n"));
}

CompareRequest with_prefix(CompareRequest request, const std::string& prefix) {
  const auto anchored = [&](const std::string& path) {
    return path.empty() || std::filesystem::path(path).has_root_path() ? path : prefix + path;
  };
  for (std::string* path : {&request.reference, &request.target, &request.model, &request.target_model, &request.map}) {
    *path = anchored(*path);
  }
  for (std::string& input : request.inputs.inputs) {
    // It is a path, or NAME=PATH.
    std::error_code absent;
    const std::size_t start = std::filesystem::exists(anchored(input), absent) ? 0 : input.find('=') + 1;
    input = input.substr(0, start) + anchored(input.substr(start));
  }
  return request;
}

AsStored measure_stretch(PairedRuns& runs, std::size_t run, const Options& options, const Shard& shard) {
  const auto [reference, target] = runs.take(run);
  const std::vector<TensorPair> pairs = pair_sides(reference, target).pairs;
  const auto start_of = [&](std::size_t index) { return pairs.begin() + pairs.size() * index / shard.count; };
  return measure_as_stored({start_of(shard.index), start_of(shard.index + 1)}, options);
}

ShardResult work_on(const CompareRequest& request, Options options, const Shard& shard) {
  options.reproducer.clear();
  Comparison comparison(request, options);
  PairedRuns& runs = comparison.runs();
  ShardResult result{fingerprint_of(runs)};
  if (!request.model.empty() || runs.size() >= shard.count) {
    for (std::size_t run = shard.index; run < runs.size(); run += shard.count) {
      result.done.reports[run] = comparison.compare_run(run);
    }
    return result;
  }
  for (std::size_t run = 0; run < runs.size(); ++run) {
    try {
      result.done.measured.emplace(run, measure_stretch(runs, run, options, shard));
    } catch (const Error&) {
      // Merging pairs the run again, and reports this.
    }
  }
  return result;
}

template <typename T>
void move_behind(std::vector<T>& all, std::vector<T>& more) {
  std::ranges::move(more, std::back_inserter(all));
}

}  // namespace

std::size_t count_shards(const CompareRequest& request, std::size_t most) {
  const PairedRuns runs(request);
  return std::clamp<std::size_t>(request.model.empty() ? runs.tensor_names().size() / 2 : runs.size(), 1, most);
}

std::string compare_shard(const CompareRequest& request, const Options& options, const Shard& shard) {
  // The dot makes it unlike any other text, so that it can be taken out of the messages again.
  const std::string prefix = shard.folder + "/./";
  try {
    return to_bytes(work_on(with_prefix(request, prefix), options, shard), prefix);
  } catch (const Error& error) {
    throw Error("{}", without(error.what(), prefix));
  }
}

Report merge_shards(const CompareRequest& request, const Options& options,
                    const std::vector<std::string_view>& shards) {
  Comparison comparison(request, options);
  const std::size_t fingerprint = fingerprint_of(comparison.runs());
  PartialResults all;
  std::map<std::size_t, std::size_t> stretches;
  for (const std::string_view bytes : shards) {
    ShardResult result = from_bytes(bytes);
    if (result.fingerprint != fingerprint) {
      throw Error(
          "a worker found other tensors in {} than this process does. Wait until the dumps are complete, and give "
          "paths that lead to the same files on every machine.",
          request.target.empty() ? request.reference : request.reference + " and " + request.target);
    }
    all.reports.merge(result.done.reports);
    for (auto& [run, stretch] : result.done.measured) {
      AsStored& whole = all.measured[run];
      move_behind(whole.rows, stretch.rows);
      for (const std::size_t side : {0, 1}) move_behind(whole.outlines[side], stretch.outlines[side]);
      ++stretches[run];
    }
  }
  std::erase_if(all.measured, [&](const auto& run) { return stretches[run.first] < shards.size(); });
  return comparison.finish(std::move(all));
}

}  // namespace whydiff
