#include "replay/precision.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

#include "exact/traits.h"
#include "metrics/alike.h"
#include "replay/regression.h"

namespace whydiff {
namespace {

/// Hardware whose own format is not IEEE's may set the last bits of f32 when it widens an f16 number.
constexpr double kLastBits = 0x1p-22;

/// Whether a few of its values already show that it comes from no 16-bit type.
bool has_wide_value(const Tensor& tensor) {
  constexpr std::size_t kFew = 64;
  return is_float(tensor.dtype()) && std::ranges::any_of(spread_sample(tensor.size(), kFew), [&](std::size_t place) {
           const double value = tensor.at(place);
           return std::abs(round_to(DType::f16, value) - value) > kLastBits * std::abs(value) &&
                  round_to(DType::bf16, value) != value;
         });
}

bool is_widened_f16(const Tensor& tensor) {
  // One value in a thousand lies so near by chance.
  constexpr std::int64_t kLeastValues = 4;
  std::int64_t telling = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.at(i);
    if (std::abs(round_to(DType::f16, value) - value) > kLastBits * std::abs(value)) return false;
    telling += value != 0 && (i == 0 || value != tensor.at(i - 1)) ? 1 : 0;
  }
  return is_float(tensor.dtype()) && telling >= kLeastValues;
}

/// Empty if there are more than `most`, or any that is not finite.
std::set<double> levels_in(const Tensor& tensor, std::size_t most) {
  constexpr std::int64_t kBlock = 512;
  constexpr int kHashBits = 11;
  std::set<double> levels;
  // Nearly every value has been seen before, which this tells far sooner than the set.
  std::vector<double> seen(1 << kHashBits, NAN);
  std::array<double, kBlock> block;
  for (std::int64_t first = 0; first < tensor.size(); first += kBlock) {
    const std::int64_t count = std::min(kBlock, tensor.size() - first);
    convert_elements(tensor.dtype(), tensor.data() + first * size_of(tensor.dtype()), DType::f64,
                     reinterpret_cast<std::byte*>(block.data()), count);
    for (const double value : std::span(block).first(count)) {
      double& last = seen[std::bit_cast<std::uint64_t>(value) * 0x9e3779b97f4a7c15U >> (64 - kHashBits)];
      if (std::exchange(last, value) == value) continue;
      if (!std::isfinite(value) || (levels.insert(value), levels.size() > most)) return {};
    }
  }
  return levels;
}

}  // namespace

DType coarser(DType a, DType b) { return format_of(a).unit_roundoff >= format_of(b).unit_roundoff ? a : b; }

double round_to_digits(DType type, double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(round_to(type, fraction), exponent);
}

std::optional<DType> apparent_precision(const SideStatistics& tensor, const SideStatistics& other) {
  if (!is_float(tensor.dtype)) return std::nullopt;
  if (!tensor.fits_f16 && !tensor.fits_bf16) return tensor.dtype;
  const bool varied = tensor.min < tensor.max;
  // Most bf16 values also fit f16, while f16 values fit bf16 only by chance.
  if (tensor.fits_bf16 && !other.fits_bf16 && varied) return DType::bf16;
  if (size_of(tensor.dtype) == 2) return tensor.dtype;
  if (!tensor.fits_bf16 && !other.fits_f16) return DType::f16;
  return std::nullopt;
}

std::optional<DType> prevailing_precision(const std::vector<std::optional<DType>>& apparent) {
  const auto votes = [&](DType type) { return std::ranges::count(apparent, std::optional(type)); };
  const auto narrow = votes(DType::f16) + votes(DType::bf16);
  const auto wide = votes(DType::f32) + votes(DType::f64);
  if (narrow + wide == 0) return std::nullopt;
  if (narrow >= wide) return votes(DType::bf16) > votes(DType::f16) ? DType::bf16 : DType::f16;
  return votes(DType::f32) > 0 ? DType::f32 : DType::f64;
}

std::optional<DType> apparent_precision(const Truth& truth, const std::string& name, const Tensor& tensor) {
  if (!truth.tensors.contains(name) || !same_extents(truth.facts.at(name).shape, tensor.shape())) return std::nullopt;
  if (has_wide_value(tensor)) return tensor.dtype();
  // A tanh that saturates is 1 in f32, and that tells nothing.
  const Tensor due = is_float(truth.facts.at(name).type) ? converted(load(truth.tensors, name), DType::f32)
                                                         : load(truth.tensors, name);
  std::optional<Metrics> metrics = measure_alike(due, tensor);
  if (!metrics) return std::nullopt;
  if (!metrics->target.fits_f16 && is_widened_f16(tensor) && !is_widened_f16(due)) metrics->target.fits_f16 = true;
  return apparent_precision(metrics->target, metrics->reference);
}

std::optional<DType> prevailing_precision(const Truth& truth, const Recording& recording, const ApparentTypes& known) {
  std::vector<std::optional<DType>> of_results;
  std::vector<std::optional<DType>> of_inputs;
  for (const auto& [name, entry] : recording) {
    // A tensor that the model declares narrow, or casts from such a one, says nothing about the device.
    const std::optional<std::size_t> maker = truth.edges.producer(name);
    if (truth.facts.contains(name) && size_of(truth.facts.at(name).type) >= 4 &&
        !(maker && traits::is_cast(truth.node(*maker)))) {
      (maker ? of_results : of_inputs)
          .push_back(known.contains(name) ? known.at(name) : apparent_precision(truth, name, entry.open()->load()));
    }
  }
  // Results that are all zero or Inf tell nothing.
  const std::optional<DType> shown = prevailing_precision(of_results);
  return shown ? shown : prevailing_precision(of_inputs);
}

Tensor Grid::snapped(const Tensor& tensor) const {
  Tensor result = rounded_to(tensor, DType::f64);
  for (double& value : result.writable<double>()) value -= std::remainder(value - low, step);
  return result;
}

std::optional<Grid> grid_of(const Tensor& tensor) {
  constexpr std::size_t kLevels = 256;
  constexpr std::size_t kLeastLevels = 8;
  // Of a step. Values may have been printed, or saved as f16.
  constexpr double kStray = 0.07;

  const std::set<double> levels = levels_in(tensor, kLevels);
  if (levels.size() < (tensor.size() < kLeastForGrid ? kLeastLevels : 3)) return std::nullopt;
  const double low = *levels.begin();
  const double span = *levels.rbegin() - low;
  // A few levels fit some grid by chance, unless they are neighbours on a fine one.
  const bool has_few = levels.size() < kLeastLevels;
  for (std::size_t steps = levels.size() - 1; steps < (has_few ? levels.size() : kLevels); ++steps) {
    const double step = span / static_cast<double>(steps);
    if (has_few && std::max(-low, low + span) < step * kLevels / 4) break;
    const auto is_on_grid = [&](double level) { return std::abs(std::remainder(level - low, step)) < kStray * step; };
    const auto is_same_level = [&](double a, double b) { return b - a < step / 2; };
    if (std::ranges::all_of(levels, is_on_grid) && std::ranges::adjacent_find(levels, is_same_level) == levels.end()) {
      return Grid{step, low, low + span};
    }
  }
  return std::nullopt;
}

bool stores_integers(const Truth& truth, const Recording& recording) {
  std::size_t computed = 0;
  std::size_t on_grids = 0;
  for (const auto& [name, entry] : recording) {
    if (!truth.edges.producer(name) || !truth.facts.contains(name) || !is_float(truth.facts.at(name).type)) continue;
    ++computed;
    on_grids += grid_of(entry.open()->load()) && !grid_of(load(truth.tensors, name)) ? 1 : 0;
  }
  return on_grids > 0 && 2 * on_grids >= computed;
}

}  // namespace whydiff
