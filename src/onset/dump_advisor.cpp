#include "onset/dump_advisor.h"

#include <algorithm>

#include "align/pairing.h"
#include "core/error.h"
#include "findings/add_closeup.h"
#include "findings/rows.h"
#include "onset/advisor.h"
#include "onset/column_advisor.h"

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

void make_each_an_output(Pairing& pairing) {
  for (TensorPair& pair : pairing.pairs) {
    if (pair.role != Role::input) pair.role = Role::output;
  }
  pairing.unpaired_outputs = pairing.unpaired_reference;
}

/// An error may start in a tensor that could not be compared.
void qualify_onsets(Report& report) {
  const std::vector<TensorRow>& rows = report.tensors;
  for (Finding& finding : report.findings) {
    const auto row = std::ranges::find(rows, finding.tensor, &TensorRow::name);
    if (verdict_of(finding.cause) != Verdict::fail || row == rows.begin() || row == rows.end()) continue;
    if (const TensorRow& before = *(row - 1); !before.metrics) {
      finding.details.push_back(fmt::format("It may start earlier: \"{}\" could not be compared.", before.name));
    }
  }
}

}  // namespace

Pairing pair_sides(const Described& reference, const Described& target) {
  Partners partners = target.partners;
  for (const auto& [name, partner] : reference.partners) {
    if (std::ranges::count(target.source.entries, partner, &TensorEntry::name) == 0) {
      throw Error(
          "--map gives \"{}\" the partner \"{}\", which the target lacks. `whydiff inspect` lists a dump's names.",
          name, partner);
    }
    partners[partner] = name;
  }
  return pair_tensors(reference.source, target.source, partners);
}

Report advise(const Described& reference_side, const Described& target_side, const Options& options,
              AdviceRequest request) {
  const TensorSource& reference = reference_side.source;
  const TensorSource& target = target_side.source;
  Pairing pairing = pair_sides(reference_side, target_side);
  Report report{"compare", "", {reference.label}, {target.label}};
  report.unpaired_reference = pairing.unpaired_reference;
  report.unpaired_target = pairing.unpaired_target;
  report.notes = pairing.notes;
  if (!pairing.respelled.empty()) {
    report.notes.push_back(fmt::format("Paired under different names: {}.", listed(pairing.respelled, request.shown)));
  }
  if (pairing.pairs.empty()) {
    report.findings.push_back(unmeasured_finding(
        Gap::tensors, "", "No tensor of the reference has a partner in the target.",
        "Give the files the same names on both sides, apart from a number and a device, or pair them with --map."));
    return report;
  }
  assign_role(options.input_nodes, "--input-nodes", Role::input, pairing.pairs);
  assign_role(options.output_nodes, "--output-nodes", Role::output, pairing.pairs);
  if (request.each_decides && options.output_nodes.empty()) make_each_an_output(pairing);

  const bool outputs_known = std::ranges::count(pairing.pairs, Role::output, &TensorPair::role) > 0;
  AsStored measured = request.measured ? std::move(*request.measured) : measure_as_stored(pairing.pairs, options);
  for (std::size_t i = 0; i < pairing.pairs.size(); ++i) {
    const TensorPair& pair = pairing.pairs[i];
    // With no order, any tensor may be an output.
    const bool decides =
        !outputs_known && (&pair == &pairing.pairs.back() || (!pairing.ordered && pair.role != Role::input));
    measured.rows[i].role = decides ? Role::output : pair.role == Role::unknown ? Role::intermediate : pair.role;
  }
  Names unreadable;
  if (request.may_refit) {
    unreadable =
        settle_pairs(pairing, std::move(measured), reference_side, target_side, options, request.shown, report);
  } else {
    report.tensors = std::move(measured.rows);
    unreadable = std::move(measured.unreadable);
  }
  const auto is_unreadable = [&](const TensorRow& row) {
    return std::ranges::find(unreadable, untyped(row.problem)) != unreadable.end();
  };
  if (unreadable.size() >= report.tensors.size() && std::ranges::all_of(report.tensors, is_unreadable))
    throw Error("{}", unreadable.front());

  report.reference.precision = reference.precision ? reference.precision : detect_precision(report.tensors, false);
  report.target.precision = options.precision ? options.precision : target.precision;
  if (!report.target.precision) report.target.precision = detect_precision(report.tensors, true);
  judge_rows(pairing, options, report);
  advise_on_columns(pairing, options, report);
  if (pairing.ordered) qualify_onsets(report);
  report_unreadable(unreadable, report);
  add_closeup(
      [&](std::size_t row) {
        return EntryPair{pairing.pairs[row].reference, pairing.pairs[row].target};
      },
      nullptr, options, report);
  return report;
}

}  // namespace whydiff
