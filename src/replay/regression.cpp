#include "replay/regression.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

namespace whydiff {
namespace {

/// More values would only show what is too small to matter.
constexpr std::size_t kMostValues = 16384;

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void remove(const std::vector<double>& direction, std::vector<double>& values) {
  const double along = dot(direction, values);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= along * direction[i];
}

}  // namespace

std::vector<std::size_t> spread_sample(std::size_t size, std::size_t most) {
  std::size_t stride = size <= most ? 1 : size / most;
  while (size > most && std::gcd(stride, size) != 1) ++stride;
  std::vector<std::size_t> places(std::min(size, most));
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = i * stride % size;
  return places;
}

Regression::Regression(std::span<const double> values, std::span<const double> errors) {
  std::unordered_set<double> seen;
  std::vector<double> sizes;
  for (const std::size_t i : spread_sample(values.size(), kMostValues)) {
    if (!std::isfinite(errors[i]) || !std::isfinite(values[i]) || !seen.insert(values[i]).second) continue;
    places_.push_back(i);
    sizes.push_back(std::abs(values[i]));
  }
  if (sizes.empty()) return;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  // Large values have large errors, and must not outvote the rest.
  for (const std::size_t i : places_) weights_.push_back(*middle > 0 ? 1 / (std::abs(values[i]) + *middle) : 1);
  errors_ = weighted(errors);
}

std::vector<double> Regression::weighted(std::span<const double> all) const {
  std::vector<double> values(places_.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = std::isfinite(all[places_[i]]) ? all[places_[i]] * weights_[i] : 0;
  }
  const double before = dot(values, values);
  for (const std::vector<double>& direction : aside_) remove(direction, values);
  // What is left of a shape that was set aside is only float64's rounding.
  if (dot(values, values) < 1e-20 * before) std::ranges::fill(values, 0);
  return values;
}

void Regression::set_aside(std::span<const double> shape) {
  std::vector<double> direction = weighted(shape);
  const double length = std::sqrt(dot(direction, direction));
  if (length == 0) return;
  for (double& value : direction) value /= length;
  remove(direction, errors_);
  aside_.push_back(std::move(direction));
}

Regression::Slope Regression::slope_on(std::span<const double> shape) const {
  const std::vector<double> x = weighted(shape);
  const double squares = dot(x, x);
  if (squares == 0 || x.size() < aside_.size() + 4) return {0, HUGE_VAL, 0};
  const double slope = dot(x, errors_) / squares;
  double left = 0;
  double left_where_it_matters = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double rest = errors_[i] - slope * x[i];
    left += rest * rest;
    left_where_it_matters += rest * rest * x[i] * x[i] / squares;
  }
  const double variance = std::max(left / static_cast<double>(x.size() - aside_.size() - 1), left_where_it_matters);
  return {slope, std::sqrt(variance / squares), slope == 0 ? 0 : 1 - left / dot(errors_, errors_)};
}

double Regression::slope_of(std::span<const double> other, std::span<const double> shape) const {
  if (other.empty()) return 0;
  const std::vector<double> x = weighted(shape);
  return dot(x, weighted(other)) / dot(x, x);
}

double rms_of(std::span<const double> values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  return std::sqrt(squares / static_cast<double>(std::max<std::size_t>(values.size(), 1)));
}

double scatter_of(std::span<const double> values, std::span<const double> errors) {
  return Regression(values, errors).slope_on(values).standard_error;
}

}  // namespace whydiff
