#pragma once

#include <array>
#include <span>

#include "align/fit.h"
#include "align/pairing.h"
#include "align/rules.h"
#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

/// What pairs show when they are read as they are stored.
struct AsStored {
  std::vector<TensorRow> rows;
  /// For the reference and the target, of each pair that could be opened.
  std::array<std::vector<std::optional<Outline>>, 2> outlines{};
};

/// Each pair is measured by itself, so the work can be divided.
AsStored measure_as_stored(std::span<const TensorPair> pairs, const Options& options);

/// Gives the report its rows, measuring again those pairs whose sides need a type or layout that they share, and leaves
/// the pairs' entries so. Notes what that took. Gives the messages about tensors that could not be read.
Names settle_pairs(Pairing& pairing, AsStored stored, const Described& reference, const Described& target,
                   const Options& options, std::size_t shown, Report& report);

}  // namespace whydiff
