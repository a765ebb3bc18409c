#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/statistics.h"
#include "trace/truth.h"

// What a tensor's values show of how it was stored.

namespace whydiff {

/// The float type with the larger roundoff.
DType coarser(DType a, DType b);

/// Rounds to the digits of a float type, but not to its range.
double round_to_digits(DType type, double value);

/// The type that a tensor's values show it was computed in, even if it was saved wider. Nothing if they don't tell:
/// `other`, the same tensor from elsewhere, reveals values that fit a narrow type by nature, such as small integers.
std::optional<DType> apparent_precision(const SideStatistics& tensor, const SideStatistics& other);
/// The same for a tensor of a recording, against its true value.
std::optional<DType> apparent_precision(const Truth& truth, const std::string& name, const Tensor& tensor);

/// The narrow type that at least half of the telling tensors show, else the wide one. Nothing if none tells.
std::optional<DType> prevailing_precision(const std::vector<std::optional<DType>>& apparent);
using ApparentTypes = std::map<std::string, std::optional<DType>>;
/// The `known` tensors are not opened.
std::optional<DType> prevailing_precision(const Truth& truth, const Recording& recording,
                                          const ApparentTypes& known = {});

/// The values that 8-bit integers with one scale stand for.
struct Grid {
  double step = 0;
  double low = 0;
  double high = 0;

  /// With each value at the nearest level.
  Tensor snapped(const Tensor& tensor) const;
};

/// Fewer values than this may not show their grid.
constexpr std::int64_t kLeastForGrid = 32;
std::optional<Grid> grid_of(const Tensor& tensor);

/// Whether half of the computed tensors lie on grids that their true values do not.
bool stores_integers(const Truth& truth, const Recording& recording);

}  // namespace whydiff
