#include "findings/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace whydiff {
namespace {

constexpr std::size_t kExamples = 3;
/// More ranges than this are no pattern.
constexpr std::size_t kMostRanges = 4;
constexpr std::int64_t kWidestBorder = 3;
constexpr std::int64_t kLongestTrackedAxis = 1 << 22;

std::string axis_noun(std::size_t axis, std::size_t rank) {
  if (rank == 1) return "position";
  if (axis == rank - 1) return "column";
  if (axis == rank - 2) return "row";
  if (axis == 0) return "batch item";
  return axis == 1 ? "channel" : "slice";
}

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

std::string Region::share() const {
  return fmt::format("{} of {}", with_commas(count_), counted(element_count(shape_), "value"));
}

std::string Region::axis_text(std::size_t axis) const {
  const std::vector<bool>& used = used_[axis];
  const std::size_t total = std::count(used.begin(), used.end(), true);
  if (total == used.size()) return "";
  Names ranges;
  for (auto from = std::find(used.begin(), used.end(), true); from != used.end();) {
    const auto to = std::find(from, used.end(), false);
    const auto first = from - used.begin();
    ranges.push_back(to - from == 1 ? std::to_string(first) : fmt::format("{}-{}", first, to - used.begin() - 1));
    if (ranges.size() > kMostRanges) return "";
    from = std::find(to, used.end(), true);
  }
  // A few scattered values always lie in a few rows.
  if ((ranges.size() > 1 && 2 * total > used.size()) || (ranges.size() > 2 && count_ < 4 * total)) return "";
  return fmt::format("{}{} {}{}", axis_noun(axis, shape_.size()), total == 1 ? "" : "s",
                     joined(ranges, ranges.size() == 2 ? " and " : "/"),
                     ranges.size() == 1 && used.back() ? " (the last)" : "");
}

std::string Region::where() const {
  const std::size_t rank = shape_.size();
  const std::int64_t size = element_count(shape_);
  if (count_ == 0 || count_ == size) return "";
  Names parts;
  bool spatial = false;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::string part = axis_text(axis);
    if (!part.empty()) parts.push_back(part);
    spatial = spatial || (axis + 2 >= rank && !part.empty());
  }
  const bool has_interior = rank >= 3 && std::min(shape_[rank - 1], shape_[rank - 2]) > 2 * (deepest_ + 1);
  if (!spatial && has_interior && deepest_ < kWidestBorder)
    parts.push_back(fmt::format("the border, {} wide", deepest_ + 1));
  if (parts.empty() && 2 * (last_ - first_ + 1) <= size) parts.push_back(fmt::format("positions {}-{}", first_, last_));
  return parts.empty() ? "" : fmt::format(", {}in {}", count_ == 1 ? "" : "all ", joined(parts, ", "));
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

std::string factor_text(double factor) {
  const double digits = 3 - std::floor(std::log10(std::abs(factor - 1)));
  return fmt::format("{:.{}g}", factor, static_cast<int>(std::clamp(digits, 4.0, 17.0)));
}

void add_region(const Region& region, Evidence& evidence) {
  evidence.push_back({"count", region.count()});
  const std::string where = region.where();
  if (!where.empty()) evidence.push_back({"where", where.substr(where.find("in ") + 3)});
}

}  // namespace whydiff
