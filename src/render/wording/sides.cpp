#include "render/wording/sides.h"

#include <fmt/core.h>

#include "findings/placement.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {}  // namespace

std::string side_name(const Identity& side) {
  const bool says_it = side.precision && (side.label == "exact" || side.label.ends_with(name_of(*side.precision)));
  Names facts;
  if (ran_elsewhere(side)) facts.push_back("on " + listed(side.placement->others));
  // `precision` is then only the type of what lies between the integers.
  if (side.arithmetic && side.arithmetic->storage == Number::i8) {
    if (!side.label.ends_with("i8")) facts.emplace_back("int8");
  } else if (side.precision && !says_it) {
    facts.emplace_back(name_of(*side.precision));
  }
  return facts.empty() ? side.label : fmt::format("{} ({})", side.label, joined(facts, ", "));
}

std::string release_text(const Identity& side) {
  return side.version.empty() ? side.runtime : side.runtime + " " + side.version;
}

std::string runtime_text(const Identity& side) {
  return fmt::format("{}{}, from {}", release_text(side), side.device.empty() ? "" : " on " + side.device,
                     side.library);
}

std::string binding_text(const Identity& side) {
  if (side.bound_inputs.empty()) return "";
  return fmt::format("{} needs static shapes, so the dynamic dimensions of {} were fixed to each sample's.",
                     side.placement ? side.placement->asked : side.label, listed(side.bound_inputs, kNamesListed));
}

std::string fallback_text(const Identity& side) {
  if (!side.placement || side.placement->others.empty()) return "";
  const auto& [asked, share, others, nodes, ran_on] = *side.placement;
  const std::string route = fmt::format("fell back from {} to {}", asked, listed(others));
  if (!share) return fmt::format("Part of the model {}; {} does not say how much.", route, side.runtime);
  if (ran_elsewhere(side)) return fmt::format("100% of the model {}.", route);
  return fmt::format("{}% of the model's nodes {}: {}.", fallen_percent(*share), route, listed(nodes, kNamesListed));
}

}  // namespace whydiff
