#include "replay/weight_grid.h"

#include <algorithm>
#include <cmath>

#include "exact/layout.h"

namespace whydiff {
namespace {

using Scales = WeightGrid::Scales;
using Span = WeightGrid::Span;

constexpr double kLargestWeightLevel = 127;
constexpr double kSteps = 255;

double step_of(Span span, double least, double greatest) {
  const double peak = std::max(-least, greatest);
  switch (span) {
    case Span::symmetric: return peak / kLargestWeightLevel;
    case Span::full_symmetric: return 2 * peak / kSteps;
    case Span::power_of_two: return std::exp2(std::ceil(std::log2(peak / kLargestWeightLevel)));
    case Span::zero_point: return (std::max(greatest, 0.0) - std::min(least, 0.0)) / kSteps;
    case Span::least_to_greatest: break;
  }
  return (greatest - least) / kSteps;
}

void round_to_levels(std::span<double> weights, Span span, double nudge) {
  const auto [least, greatest] = std::ranges::minmax(weights);
  const double step = step_of(span, least, greatest);
  if (!std::isnormal(step)) return;
  const double origin = span == Span::least_to_greatest ? least : 0;
  const double highest = span == Span::full_symmetric ? kLargestWeightLevel : HUGE_VAL;
  for (double& weight : weights)
    weight = origin + step * std::min(std::nearbyint((weight - origin) / step + nudge), highest);
}

}  // namespace

std::vector<WeightGrid> weight_grids() {
  std::vector<WeightGrid> grids;
  for (const Scales scales : {Scales::per_channel, Scales::per_tensor}) {
    for (const Span span :
         {Span::symmetric, Span::zero_point, Span::least_to_greatest, Span::full_symmetric, Span::power_of_two})
      grids.push_back({span, scales, true});
  }
  return grids;
}

Tensor on_grid(const Tensor& weights, std::int64_t axis, const WeightGrid& grid, double nudge) {
  if (grid.scales == Scales::along_first_axis) axis = 0;
  exact::Reals channels = exact::Reals::copy_of(exact::with_axis_moved(weights, axis, 0));
  const std::int64_t count = grid.scales == Scales::per_tensor ? 1 : channels.shape()[0];
  for (std::int64_t i = 0; i < count; ++i) round_to_levels(channels.row(i, channels.size() / count), grid.span, nudge);
  return exact::with_axis_moved(channels.tensor(), 0, axis);
}

}  // namespace whydiff
