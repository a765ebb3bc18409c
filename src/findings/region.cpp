#include "findings/region.h"

#include <algorithm>
#include <cmath>

namespace whydiff {
namespace {

constexpr std::size_t kExamples = 3;
/// More spans than this are no pattern.
constexpr std::size_t kMostSpans = 4;
constexpr std::int64_t kWidestBorder = 3;
constexpr std::int64_t kLongestTrackedAxis = 1 << 22;

}  // namespace

Region::Region(Shape shape) : shape_(std::move(shape)) {
  for (const std::int64_t extent : shape_) used_.emplace_back(extent <= kLongestTrackedAxis ? extent : 0);
}

void Region::add(std::int64_t position) {
  if (count_++ == 0) first_ = position;
  last_ = position;
  std::int64_t depth = kWidestBorder;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const std::int64_t coordinate = position % shape_[axis];
    position /= shape_[axis];
    if (!used_[axis].empty()) used_[axis][coordinate] = true;
    if (axis + 2 >= shape_.size()) depth = std::min({depth, coordinate, shape_[axis] - 1 - coordinate});
  }
  deepest_ = std::max(deepest_, depth);
}

std::vector<Location::Span> Region::spans_along(std::size_t axis) const {
  const std::vector<bool>& used = used_[axis];
  const std::size_t total = std::count(used.begin(), used.end(), true);
  if (total == used.size()) return {};
  std::vector<Location::Span> spans;
  for (auto from = std::find(used.begin(), used.end(), true); from != used.end();) {
    const auto to = std::find(from, used.end(), false);
    spans.push_back({from - used.begin(), to - used.begin() - 1});
    if (spans.size() > kMostSpans) return {};
    from = std::find(to, used.end(), true);
  }
  // A few scattered values always lie in a few rows.
  if ((spans.size() > 1 && 2 * total > used.size()) || (spans.size() > 2 && count_ < 4 * total)) return {};
  return spans;
}

Location Region::location() const {
  const std::int64_t rank = std::ssize(shape_);
  Location location{count_, element_count(shape_), rank};
  if (count_ == 0 || count_ == location.total) return location;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::vector<Location::Span> spans = spans_along(axis);
    if (!spans.empty()) location.axes.push_back({axis, spans, used_[axis].back()});
  }
  const bool is_spatial = !location.axes.empty() && location.axes.back().axis + 2 >= rank;
  const bool has_interior = rank >= 3 && std::min(shape_[rank - 1], shape_[rank - 2]) > 2 * (deepest_ + 1);
  if (!is_spatial && has_interior && deepest_ < kWidestBorder) location.border = deepest_ + 1;
  if (location.is_scattered() && 2 * (last_ - first_ + 1) <= location.total) location.positions = {first_, last_};
  return location;
}

Region region_of(const Mask& mask, const Shape& shape) {
  Region region(shape);
  for (std::size_t position = 0; position < mask.size(); ++position) {
    if (mask[position]) region.add(position);
  }
  return region;
}

std::vector<Difference> examples_of(const Mask& mask, const Tensor& expected, const Tensor& got) {
  std::vector<std::pair<double, std::int64_t>> worst;
  for (std::size_t position = 0; position < mask.size(); ++position) {
    if (!mask[position]) continue;
    const double error = std::abs(got.at(position) - expected.at(position));
    const std::pair<double, std::int64_t> entry{std::isnan(error) ? -HUGE_VAL : -error, position};
    worst.insert(std::ranges::upper_bound(worst, entry), entry);
    if (worst.size() > kExamples) worst.pop_back();
  }
  std::vector<Difference> examples;
  examples.reserve(worst.size());
  for (const auto& [error, position] : worst) {
    examples.push_back({coordinates_of(position, expected.shape()), expected.at(position), got.at(position)});
  }
  return examples;
}

std::vector<Difference> examples_of(const Metrics& metrics) {
  // The largest differences are then only the rounding of the large values.
  if (!metrics.parts.empty() && metrics.parts[0].max_abs < metrics.max_abs && !metrics.parts[0].worst.empty()) {
    return metrics.parts[0].worst;
  }
  return {metrics.worst.begin(), metrics.worst.begin() + std::min(kExamples, metrics.worst.size())};
}

}  // namespace whydiff
