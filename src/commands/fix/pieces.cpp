#include "commands/fix/pieces.h"

#include <algorithm>

#include "exact/traits.h"

namespace whydiff {
namespace {

/// A piece that stays below this may be only what a cancellation leaves, and no type would get that right.
constexpr double kLeastPeak = 0x1p-10;

/// The inputs whose values the node passes on, and whether it changes their sizes in relation to one another.
std::pair<Names, bool> passed_on(const Mixer& mixer, const Node& node) {
  if (traits::rearranges(node)) {
    Names data;
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      if (traits::passes_on(node, input)) data.push_back(node.inputs[input]);
    }
    return {data, data.size() > 1};
  }
  for (std::size_t factor = 0; factor < 2 && traits::scales(node); ++factor) {
    if (const Tensor* scales = mixer.constant(node.inputs[factor]))
      return {{node.inputs[1 - factor]}, scales->size() > 1};
  }
  return {};
}

}  // namespace

TensorMap pieces_of_outputs(const Mixer& mixer, const Truth& truth) {
  TensorMap pieces;
  NameSet seen;
  for (Names pending = names_of(truth.model.graph.outputs); !pending.empty();) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    const std::string& name = mixer.source_of(next);
    const std::optional<std::size_t> producer = truth.edges.producer(name);
    if (!producer || !mixer.is_adjustable(name) || !seen.insert(name).second) continue;
    const auto [inputs, are_pieces] = passed_on(mixer, truth.node(*producer));
    for (const std::string& input : inputs) {
      const std::string& source = pending.emplace_back(mixer.source_of(input));
      if (are_pieces && !truth.edges.is_constant(source) && truth.facts.at(source).peak >= kLeastPeak)
        pieces[source] = load(truth.tensors, source);
    }
  }
  return pieces;
}

}  // namespace whydiff
