#pragma once

#include "align/pairing.h"
#include "findings/options.h"
#include "onset/measured_rows.h"

namespace whydiff {

/// The rows of two dumps, whose tensors can be opened again.
class DumpRows : public MeasuredRows {
 public:
  /// `report.tensors` holds one row for each pair, whose entries must give the values that were measured, in one
  /// layout. It takes out of those rows what is no error: digits that printing lost, and the masks of outputs.
  DumpRows(const Pairing& pairing, const Options& options, Report& report);

  Finding classify(std::size_t i) const override;
  Cause cause_at_best(std::size_t i) const override;
  std::optional<Finding> find_mismatch(std::size_t i, bool outputs_fail) const override;
  Facts why_unmeasured(std::size_t i, std::size_t output) const override;
  bool share_an_error(std::size_t earlier, std::size_t later) const override;
  bool holds_later_tensor(std::size_t i, std::size_t later) const override;

 private:
  const std::vector<TensorPair>& pairs_;
  const Options& options_;
  const Report& report_;
};

}  // namespace whydiff
