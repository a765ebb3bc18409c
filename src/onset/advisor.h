#pragma once

#include "align/pairing.h"
#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

/// The type that one side seems to have computed in, from its measured rows.
std::optional<DType> detect_precision(const std::vector<TensorRow>& rows, bool of_target);

/// Adds the findings about `report.tensors`, which hold one measured row for each of `pairing.pairs`. It opens a few
/// pairs again, so their two entries must give the values that were measured, in one layout.
void judge_rows(const Pairing& pairing, const Options& options, Report& report);

}  // namespace whydiff
