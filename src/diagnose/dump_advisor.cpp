#include "diagnose/dump_advisor.h"

#include <algorithm>

#include "align/pairing.h"
#include "core/error.h"
#include "diagnose/advisor.h"
#include "diagnose/rows.h"

namespace whydiff {
namespace {

void assign_role(const Names& typed, std::string_view option, Role role, std::vector<TensorPair>& pairs) {
  if (typed.empty()) return;
  for (TensorPair& pair : pairs) {
    if (pair.role == role) pair.role = Role::unknown;
  }
  for (const std::string& name : typed) {
    const auto pair = std::ranges::find_if(pairs, [&](const TensorPair& each) { return is_called(each, name); });
    if (pair == pairs.end()) {
      throw Error("{} names \"{}\", which is not among the paired tensors. `whydiff inspect` lists a dump's names.",
                  option, name);
    }
    pair->role = role;
  }
}

}  // namespace

Report advise(const TensorSource& reference, const TensorSource& target, const Options& options) {
  Pairing pairing = pair_tensors(reference, target);
  Report report{"compare", "", {reference.label}, {target.label}};
  report.unpaired_reference = pairing.unpaired_reference;
  report.unpaired_target = pairing.unpaired_target;
  report.notes = pairing.notes;
  if (pairing.pairs.empty()) {
    report.findings.push_back(
        unmeasured_finding("", "No tensor of the reference has a partner in the target.",
                           "Give the files the same names on both sides, apart from a number and a device."));
    return report;
  }
  assign_role(options.input_nodes, "--input-nodes", Role::input, pairing.pairs);
  assign_role(options.output_nodes, "--output-nodes", Role::output, pairing.pairs);

  const bool outputs_known = std::ranges::count(pairing.pairs, Role::output, &TensorPair::role) > 0;
  std::vector<EntryPair> entries;
  for (const TensorPair& pair : pairing.pairs) {
    // With no order, any tensor may be an output.
    const bool decides =
        !outputs_known && (&pair == &pairing.pairs.back() || (!pairing.ordered && pair.role != Role::input));
    const Role role = decides ? Role::output : pair.role == Role::unknown ? Role::intermediate : pair.role;
    report.tensors.push_back({pair.index, pair.name, "", "", role});
    entries.push_back({pair.reference, pair.target});
  }
  const Names unreadable = measure_rows(entries, options, report.tensors);
  if (unreadable.size() == entries.size()) throw Error("{}", unreadable.front());

  report.reference.precision = reference.precision ? reference.precision : detect_precision(report.tensors, false);
  report.target.precision = options.precision ? options.precision : target.precision;
  if (!report.target.precision) report.target.precision = detect_precision(report.tensors, true);
  judge_rows(pairing, options, report);
  report_unreadable(unreadable, report);
  return report;
}

}  // namespace whydiff
