#include "core/placement.h"

#include <fmt/core.h>

#include "core/verdict.h"

namespace whydiff {

std::vector<Finding> placement_gaps(const Identity& side) {
  std::vector<Finding> gaps;
  if (side.placement && side.placement->share == 0) {
    gaps.push_back(unmeasured_finding(
        Gap::device, "",
        fmt::format("{} ran none of the model: {} did.", side.placement->asked, listed(side.placement->others)),
        "`whydiff doctor` lists the devices that work here, and says why one does not."));
  }
  if (side.asked_precision && side.precision && side.precision != side.asked_precision) {
    gaps.push_back(unmeasured_finding(
        Gap::precision, "",
        fmt::format("{} computed in {}, not in {}.", side.label, name_of(*side.precision),
                    name_of(*side.asked_precision)),
        fmt::format("Use a device that has {0}, or try the model on emulate:{0}.", name_of(*side.asked_precision))));
  }
  return gaps;
}

}  // namespace whydiff
