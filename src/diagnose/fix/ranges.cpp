#include "diagnose/fix/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "diagnose/thresholds.h"

namespace whydiff {
namespace {

/// Activations commonly vary by a factor of two between inputs.
constexpr double kLittleHeadroom = 0.5;

}  // namespace

void Ranges::add(const std::string& name, const Tensor& tensor) {
  Range& range = ranges_[name];
  const double peak = peak_of(tensor);
  range.peak = std::max(range.peak, peak);
  if (peak < format_of(DType::f16).smallest_normal)
    range.underflows |= level_between(tensor, converted(tensor, DType::f16)) > thresholds::kUnderflowLoss;
}

void Ranges::add_sample(const Truth& truth) {
  for (const auto& [name, entry] : truth.tensors) {
    if (mixer_.is_adjustable(name)) add(name, entry.open()->load());
  }
  for (const auto& [name, tensor] : truth.model.graph.initializers) {
    if (mixer_.is_adjustable(name) && !ranges_.contains(name)) add(name, tensor);
  }
}

std::optional<KeptNode> Ranges::trouble_at(const Node& node) const {
  for (const bool too_large : {true, false}) {
    for (const Names* names : {&node.outputs, &node.inputs}) {
      for (const std::string& name : *names) {
        const auto found = ranges_.find(name);
        if (found == ranges_.end()) continue;
        const auto [peak, underflows] = found->second;
        if (too_large ? std::isfinite(round_to(DType::f16, peak)) : !underflows) continue;
        const std::string subject = names == &node.outputs             ? "its result"
                                    : mixer_.constant(name) != nullptr ? "a constant that it reads"
                                                                       : "its input";
        return KeptNode{node.name, node.op_type, too_large ? "overflow" : "underflow",
                        fmt::format("{} {} {:.3g}", subject, too_large ? "reaches" : "is at most", peak)};
      }
    }
  }
  return std::nullopt;
}

std::string Ranges::headroom_note(const Graph& graph, const NodeList& narrow_nodes) const {
  const double largest = format_of(DType::f16).largest;
  std::pair<double, std::string> nearest;
  for (const std::string& name : outputs_of(graph, narrow_nodes)) {
    // What lies beyond has been shown not to matter, as with a mask.
    if (ranges_.contains(name) && ranges_.at(name).peak <= largest)
      nearest = std::max(nearest, {ranges_.at(name).peak, name});
  }
  if (nearest.first < kLittleHeadroom * largest) return "";
  return fmt::format("\"{}\" stays in f16 and reaches {:.0f}, where f16 ends at {:.0f}. Other inputs may overflow it.",
                     nearest.second, nearest.first, largest);
}

}  // namespace whydiff
