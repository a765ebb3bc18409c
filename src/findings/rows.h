#pragma once

#include <vector>

#include "core/source.h"
#include "findings/options.h"
#include "findings/report.h"
#include "findings/verdict.h"

namespace whydiff {

struct EntryPair {
  TensorEntry reference;
  TensorEntry target;
};

/// Fills in each row's shape, metrics and whether it meets the requirement, or else its problem.
/// An output's masks are left out. A row that has its metrics stays as it is.
void measure_rows(const std::vector<EntryPair>& pairs, const Options& options, std::vector<TensorRow>& rows);

/// Judges a row that fails again, without the masks that the target holds as other values.
void leave_out_masks(const EntryPair& pair, const Requirement& requirement, TensorRow& row);

/// The error's message, or null if the row could be read.
const std::string* why_unreadable(const TensorRow& row);

/// The finding for a comparison in which nothing is wrong: `consistent`, or `recovered-dip` if any of `rows` misses.
Finding passing_finding(const std::vector<const TensorRow*>& rows);

/// Tells the first finding, if it is a failure, which parts make outputs fail that would pass as a whole.
void name_failing_parts(const Requirement& requirement, Report& report);

/// Such a pair meets the requirement, and still shows nothing.
inline bool is_all_nan(const Metrics& metrics) {
  return metrics.count > 0 && metrics.reference.nan_count == metrics.count && metrics.unequal_count == 0;
}

/// Adds what could not be read to a finished report, which then is no pass.
void report_unreadable(const Names& messages, Report& report);

}  // namespace whydiff
