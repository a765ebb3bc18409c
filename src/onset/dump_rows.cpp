#include "onset/dump_rows.h"

#include "causes/first_loss.h"
#include "causes/input_mismatch.h"
#include "core/error.h"
#include "findings/rows.h"
#include "formats/table.h"
#include "metrics/masks.h"
#include "metrics/metrics.h"
#include "onset/shared_error.h"

namespace whydiff {
namespace {

using namespace onset_facts;

/// printf's "%f" turns small values into zeros, which would look like a device's underflow.
void set_aside_lost_digits(const TensorPair& pair, TensorRow& row) {
  if (!row.metrics || row.meets_requirement || row.metrics->non_finite_mismatches > 0 ||
      row.metrics->max_abs > formats::kLargestPrintingError) {
    return;
  }
  const double of_reference = formats::printing_error(pair.reference.origin);
  const double of_target = formats::printing_error(pair.target.origin);
  if (of_reference + of_target == 0 || row.metrics->max_abs > of_reference + of_target) return;
  row.problem = OnsetFact{TooFewDecimals{(of_target >= of_reference ? pair.target : pair.reference).origin}};
  row.metrics.reset();
}

MeasuredRow measured_pair(const TensorPair& pair, const Requirement& requirement, TensorRow& row) {
  set_aside_lost_digits(pair, row);
  if (!row.metrics || !changes_masks(*row.metrics)) return measured_row(row);
  TensorRow unmasked = row;
  leave_out_masks({pair.reference, pair.target}, requirement, unmasked);
  if (row.role == Role::output) row = unmasked;
  if (!unmasked.meets_requirement) return measured_row(unmasked);
  // On the way to an output, the masks' own change counts too: -Inf may turn into NaN.
  MeasuredRow measured = measured_row(row);
  measured.differs_only_in_masks = true;
  return measured;
}

}  // namespace

DumpRows::DumpRows(const Pairing& pairing, const Options& options, Report& report)
    : pairs_(pairing.pairs), options_(options), report_(report) {
  is_ordered = pairing.ordered;
  rows.reserve(pairs_.size());
  for (std::size_t i = 0; i < pairs_.size(); ++i) {
    rows.push_back(measured_pair(pairs_[i], options.requirement, report.tensors[i]));
    rows.back().is_input = pairs_[i].role == Role::input;
  }
}

Finding DumpRows::classify(std::size_t i) const {
  return classify_onset(*pairs_[i].reference.open(), *pairs_[i].target.open(), std::get<Metrics>(rows[i].error),
                        report_.target.precision, options_.precision.has_value());
}

Cause DumpRows::cause_at_best(std::size_t i) const { return first_possible_cause(std::get<Metrics>(rows[i].error)); }

std::optional<Finding> DumpRows::find_mismatch(std::size_t i, bool outputs_fail) const {
  try {
    return find_input_mismatch(*pairs_[i].reference.open(), *pairs_[i].target.open(), report_.tensors[i].metrics,
                               options_, outputs_fail || rows.size() == 1);
  } catch (const Error&) {
    // Its row already says that it cannot be read.
    return std::nullopt;
  }
}

Facts DumpRows::why_unmeasured(std::size_t i, std::size_t /*output*/) const {
  const TensorRow& row = report_.tensors[i];
  return {row.metrics ? OnsetFact{AllNan{}} : row.problem, OnsetFact{OutputNotCompared{}}};
}

bool DumpRows::share_an_error(std::size_t earlier, std::size_t later) const {
  return whydiff::share_an_error(pairs_[earlier], pairs_[later]);
}

bool DumpRows::holds_later_tensor(std::size_t i, std::size_t later) const {
  const Metrics against = measure(*pairs_[later].reference.open(), *pairs_[i].target.open());
  return against.reference.deviation > 0 && options_.requirement.met_by(against);
}

}  // namespace whydiff
