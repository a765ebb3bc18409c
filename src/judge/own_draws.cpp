#include "judge/own_draws.h"

#include <algorithm>

#include "metrics/alike.h"

namespace whydiff {
namespace {

/// The same draws, stored in bf16, are closer than this, and others are far from it.
constexpr double kMostStorageError = 0.01;

}  // namespace

NameSet after_other_draws(const Truth& truth, const Recording& recording) {
  NodeList nodes = truth.random_nodes;
  std::erase_if(nodes, [&](std::size_t position) {
    return std::ranges::all_of(truth.node(position).outputs, [&](const std::string& name) {
      if (truth.random_tensors.contains(name) || !truth.tensors.contains(name)) return true;
      if (!recording.contains(name)) return truth.edges.consumers(name).empty() && !truth.edges.is_output(name);
      return level_between(load(truth.tensors, name), load(recording, name)) <= kMostStorageError;
    });
  });
  return truth.edges.tensors_after(nodes);
}

}  // namespace whydiff
