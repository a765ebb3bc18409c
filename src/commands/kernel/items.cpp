#include "commands/kernel/items.h"

#include <algorithm>
#include <numeric>

#include "commands/kernel/thresholds.h"

namespace whydiff::kernel {

std::vector<std::size_t> notable_items(const std::vector<KernelItem>& items, std::size_t most) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return std::tuple(verdict_of(items[i].verdict) != Verdict::pass, items[i].verdict != Cause::consistent,
                      items[i].largest_separation);
  });
  order.resize(std::min(most, order.size()));
  std::ranges::sort(order);
  return order;
}

StepRange range_of_steps(const std::vector<std::int64_t>& steps) {
  const auto [first, last] = std::ranges::minmax(steps);
  return {first, last};
}

void decimate(SeparationCurve& curve) {
  const std::size_t size = curve.steps.size();
  const std::size_t stride = (size + kCurvePoints - 1) / kCurvePoints;
  SeparationCurve kept{curve.item, curve.tensor};
  for (std::size_t first = 0, end = 1; first < size; first = end, end = std::min(end + stride, size)) {
    kept.steps.push_back(curve.steps[end - 1]);
    kept.separations.push_back(*std::max_element(curve.separations.begin() + first, curve.separations.begin() + end));
  }
  curve = kept;
}

}  // namespace whydiff::kernel
