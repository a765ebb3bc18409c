#include "replay/tiles.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "exact/traits.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

/// Tiles of two round alike everywhere, and hardly more than plain sums. Those over six are too rough to be used.
constexpr std::array<std::int64_t, 4> kTiles{3, 4, 5, 6};
/// The transforms round too, even at a tile's best place.
constexpr double kAtBestPlace = 2;
/// Of squared errors, between a tile's worst line and its best. Real transforms give from 2 to 400.
constexpr double kLeastContrast = 1.4;
/// The share of the tiles that must show it. The others may lie in a flat part of the image.
constexpr double kMostTiles = 0.75;
/// With fewer values, chance gives a line such a contrast.
constexpr std::int64_t kLeastInLine = 64;

/// The squared errors of each row, and of each column.
using Lines = std::array<std::vector<double>, 2>;

bool can_be_tiled(const Truth& truth, const Expectation& expectation) {
  const auto is_tileable = [&](std::size_t position) {
    const Node& node = truth.node(position);
    if (!traits::convolves_densely(node)) return false;
    const auto& weights = truth.model.graph.initializers;
    const std::string& name = node.inputs.at(1);
    const Shape filter = weights.contains(name)       ? weights.at(name).shape()
                         : truth.facts.contains(name) ? truth.facts.at(name).shape
                                                      : Shape{};
    return filter.size() == 4 && filter[2] > 1 && filter[3] > 1;
  };
  return is_float(expectation.type()) && expectation.value().shape().size() == 4 && expectation.value().size() > 0 &&
         std::ranges::any_of(expectation.work().arithmetic, is_tileable);
}

Lines lines_of(const Expectation& expectation, std::span<const double> got) {
  const Shape& shape = expectation.value().shape();
  const std::span<const double> due = expectation.value().values<double>();
  const std::vector<double> budget = expectation.budget();
  const double typical = rms_of(budget);
  Lines lines{std::vector<double>(shape[2]), std::vector<double>(shape[3])};
  for (std::size_t i = 0; i < due.size(); ++i) {
    const double error = (got[i] - due[i]) / (budget[i] + typical);
    if (!std::isfinite(error)) continue;
    lines[0][i / lines[1].size() % lines[0].size()] += error * error;
    lines[1][i % lines[1].size()] += error * error;
  }
  return lines;
}

/// For each place in a tile, against the best one. The median over the tiles leaves out a border that is wrong.
std::vector<double> profile_of(const std::vector<double>& line, std::size_t tile) {
  std::vector<double> profile;
  for (std::size_t place = 0; place < std::min(tile, line.size()); ++place) {
    std::vector<double> alike;
    for (std::size_t i = place; i < line.size(); i += tile) alike.push_back(line[i]);
    std::ranges::sort(alike);
    profile.push_back(alike[(alike.size() - 1) / 2]);
  }
  const double best = std::ranges::min(profile);
  for (double& squares : profile) squares = best > 0 ? squares / best : 1;
  profile.resize(tile, 1);
  return profile;
}

/// What the rows and the columns share. A wrong lane of a vector shows in only one of them.
std::vector<double> shared_profile(const Lines& lines, std::size_t tile) {
  std::vector<double> profile = profile_of(lines[0], tile);
  const std::vector<double> across = profile_of(lines[1], tile);
  // The roughest transforms in use double the error for each further result in a tile.
  const double most = std::exp2(2 * static_cast<double>(tile - 1));
  for (std::size_t place = 0; place < tile; ++place) profile[place] = std::min({profile[place], across[place], most});
  return profile;
}

bool repeats(const std::vector<double>& line, const std::vector<double>& profile) {
  const auto worst = static_cast<std::size_t>(std::ranges::max_element(profile) - profile.begin());
  const auto best = static_cast<std::size_t>(std::ranges::min_element(profile) - profile.begin());
  double tiles = 0;
  double showing = 0;
  for (std::size_t start = 0; start + profile.size() <= line.size(); start += profile.size()) {
    ++tiles;
    showing += line[start + worst] > kLeastContrast * line[start + best] ? 1 : 0;
  }
  return tiles >= 2 && showing >= kMostTiles * tiles;
}

}  // namespace

std::optional<std::int64_t> tile_shown(const Truth& truth, const Expectation& expectation, const Tensor& got) {
  if (!can_be_tiled(truth, expectation)) return std::nullopt;
  const Shape& shape = expectation.value().shape();
  if (got.size() / std::max(shape[2], shape[3]) < kLeastInLine) return std::nullopt;
  const Tensor wide = converted(got, DType::f64);
  const Lines lines = lines_of(expectation, wide.values<double>());
  std::optional<std::int64_t> shown;
  double contrast = kLeastContrast;
  for (const std::int64_t tile : kTiles) {
    const std::vector<double> profile = shared_profile(lines, tile);
    if (std::ranges::max(profile) <= contrast || !repeats(lines[0], profile) || !repeats(lines[1], profile)) continue;
    contrast = std::ranges::max(profile);
    shown = tile;
  }
  return shown;
}

std::optional<Tensor> without_tiling(const Truth& truth, const Expectation& expectation, const Tensor& got,
                                     std::int64_t tile) {
  if (!can_be_tiled(truth, expectation)) return std::nullopt;
  Tensor result = rounded_to(got, DType::f64);
  const std::span<double> values = result.writable<double>();
  const std::span<const double> due = expectation.value().values<double>();
  const Lines lines = lines_of(expectation, values);
  const std::vector<double> profile = shared_profile(lines, tile);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t row = i / lines[1].size() % lines[0].size();
    const std::size_t column = i % lines[1].size();
    const double growth = kAtBestPlace * std::sqrt(profile[row % tile] * profile[column % tile]);
    if (std::isfinite(values[i] - due[i])) values[i] = due[i] + (values[i] - due[i]) / growth;
  }
  return result;
}

}  // namespace whydiff
