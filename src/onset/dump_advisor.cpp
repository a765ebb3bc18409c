#include "onset/dump_advisor.h"

#include <algorithm>

#include "align/name_hints.h"
#include "align/pairing.h"
#include "align/rewritten.h"
#include "align/words.h"
#include "core/error.h"
#include "core/float8.h"
#include "findings/add_closeup.h"
#include "findings/rows.h"
#include "onset/advisor.h"
#include "onset/column_advisor.h"
#include "onset/dump_rows.h"
#include "replay/facts.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

using namespace onset_facts;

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

std::optional<DType> detect_precision(const std::vector<TensorRow>& rows, bool of_target) {
  std::vector<std::optional<DType>> apparent;
  for (const TensorRow& row : rows) {
    // A device stores a few tensors in f8, and computes in something wider.
    if (!row.metrics || is_f8((of_target ? row.metrics->target : row.metrics->reference).dtype)) continue;
    // With no truth at hand, values that fit f16 on both sides are taken at their word.
    SideStatistics other = of_target ? row.metrics->reference : row.metrics->target;
    other.fits_f16 = other.fits_f16 && row.metrics->count < 16;
    apparent.push_back(apparent_precision(of_target ? row.metrics->target : row.metrics->reference, other));
  }
  return prevailing_precision(apparent);
}

/// "out_0007__boxes" gives "boxes".
std::string without_counter(const std::string& name) {
  const std::size_t mark = name.find("__");
  return mark == std::string::npos ? name : name.substr(mark + 2);
}

/// A gap, if the outputs may be among the tensors that have no partner.
std::optional<Finding> doubt_unpaired(const Pairing& pairing) {
  const auto may_decide = [&](Names names) {
    std::erase_if(names,
                  [](const std::string& name) { return align::says_input(name) || align::lies_beside_dumps(name); });
    return names;
  };
  const Names ours = may_decide(pairing.unpaired_reference);
  const Names theirs = may_decide(pairing.unpaired_target);
  const bool has_an_end = std::ranges::any_of(pairing.pairs, align::is_named_as_end, &TensorPair::name);
  const auto ends_in = [](const Names& names) {
    return std::ranges::any_of(names,
                               [](const std::string& name) { return align::is_named_as_end(without_counter(name)); });
  };
  // The order or a name may show that the output was paired. Otherwise any tensor may be one.
  // Names without a number are in order only among themselves, as a single pair always is.
  const bool is_numbered = pairing.pairs.back().reference.name.find_first_of(kDigits) != std::string::npos;
  const bool shows_output = (pairing.ordered && is_numbered) || has_an_end;
  const bool is_mostly_unpaired = std::max(ours.size(), theirs.size()) >= pairing.pairs.size();
  const bool are_misnamed = !ours.empty() && !theirs.empty();
  if (shows_output ? !(ends_in(ours) || (are_misnamed && ends_in(theirs))) : !(is_mostly_unpaired || are_misnamed)) {
    return std::nullopt;
  }
  return unmeasured_finding(Gap::tensors, "",
                            OnsetFact{MuchUnpaired{std::ssize(ours), std::ssize(theirs), std::ssize(pairing.pairs)}});
}

/// A pass may rest on a guess at which tensors are the outputs.
void state_guess(const Pairing& pairing, Finding& pass) {
  if (pairing.ordered && pass.cause == Cause::recovered_dip) {
    pass.facts.emplace_back(OnsetFact{LastTakenAsOutput{pairing.pairs.back().name}});
  } else if (!pairing.ordered && !pairing.unpaired_reference.empty()) {
    pass.facts.emplace_back(OnsetFact{OutputMayBeUnpaired{pairing.unpaired_reference}});
  }
}

/// The advisor sees only the pairs. This adds what their absence means.
void judge_pairs(const Pairing& pairing, const Options& options, Report& report) {
  DumpRows measured(pairing, options, report);
  const bool lacks_outputs = options.output_nodes.empty() && !pairing.unpaired_outputs.empty();
  // From the user or the dump, and not from a guess at names or at the order.
  measured.knows_outputs =
      lacks_outputs || !options.output_nodes.empty() || std::ranges::any_of(pairing.pairs, [](const TensorPair& pair) {
        return pair.reference.role == Role::output || pair.target.role == Role::output;
      });
  judge_rows(measured, report);
  std::vector<Finding>& findings = report.findings;
  const bool passes = report.verdict() == Verdict::pass;
  if (passes && std::ranges::count(pairing.pairs, Role::output, &TensorPair::role) == 0)
    state_guess(pairing, findings[0]);
  if (lacks_outputs) {
    findings.push_back(unmeasured_finding(Gap::tensors, pairing.unpaired_outputs[0],
                                          OnsetFact{UnpairedOutputs{pairing.unpaired_outputs}}));
  } else if (passes && std::ranges::all_of(measured.rows, [](const MeasuredRow& row) { return row.count == 0; })) {
    findings.push_back(unmeasured_finding(Gap::tensors, "", OnsetFact{NoValues{}}));
  } else if (!measured.knows_outputs && (passes || findings[0].gap == Gap::outputs)) {
    if (std::optional<Finding> gap = doubt_unpaired(pairing)) findings.push_back(std::move(*gap));
  }
  const double limit = options.requirement.max_relative_l2;
  report.notes.emplace_back(ReplayFact{replay_facts::Sensitivity{limit, limit}});
  decide(report);
  name_failing_parts(options.requirement, report);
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
  return pair_described(reference, target, partners);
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
  if (!pairing.respelled.empty()) report.notes.emplace_back(OnsetFact{Respelled{pairing.respelled, request.shown}});
  if (pairing.pairs.empty()) {
    report.findings.push_back(unmeasured_finding(Gap::tensors, "", OnsetFact{NothingPaired{}}));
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
    for (const TensorRow& row : report.tensors) {
      if (const std::string* message = why_unreadable(row)) unreadable.push_back(*message);
    }
  }
  if (unreadable.size() >= report.tensors.size() && std::ranges::all_of(report.tensors, why_unreadable))
    throw Error("{}", unreadable.front());

  report.reference.precision = reference.precision ? reference.precision : detect_precision(report.tensors, false);
  report.target.precision = options.precision ? options.precision : target.precision;
  if (!report.target.precision) report.target.precision = detect_precision(report.tensors, true);
  judge_pairs(pairing, options, report);
  advise_on_columns(pairing, options, report);
  report_unreadable(unreadable, report);
  add_closeup(
      [&](std::size_t row) {
        return EntryPair{pairing.pairs[row].reference, pairing.pairs[row].target};
      },
      nullptr, options, report);
  return report;
}

}  // namespace whydiff
