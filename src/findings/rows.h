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
/// Gives the messages about tensors that could not be read.
Names measure_rows(const std::vector<EntryPair>& pairs, const Options& options, std::vector<TensorRow>& rows);

/// The finding for a comparison in which nothing is wrong: `consistent`, or `recovered-dip` if any of `rows` misses.
Finding passing_finding(const std::vector<const TensorRow*>& rows);

constexpr std::string_view kConsistentAdvice =
    "If the application is still wrong, look at its pre- and post-processing, or try the inputs on which it fails.";
/// Makes it a `recovered-dip` about the tensors that miss the requirement.
void describe_dips(const Names& dips, bool has_non_finite, Finding& finding);

/// Tells the first finding, if it is a failure, which parts make outputs fail that would pass as a whole.
void name_failing_parts(const Requirement& requirement, Report& report);

/// Why a pair that meets the requirement still shows nothing, or "" if it does show something.
std::string why_vacuous(const Metrics& metrics);

/// Adds what could not be read to a finished report, which then is no pass.
void report_unreadable(const Names& messages, Report& report);

Evidence part_evidence(const Part& part);

}  // namespace whydiff
