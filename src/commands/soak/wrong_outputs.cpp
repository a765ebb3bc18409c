#include <algorithm>
#include <set>

#include "commands/soak/findings.h"
#include "commands/soak/pattern.h"

namespace whydiff {
namespace {

using ledger::Fault;
using ledger::Flaw;
using namespace soak_facts;

/// So many outputs do not all come from other requests of the pool by chance.
constexpr std::size_t kLeastFromElsewhere = 8;
/// Not all, as a source is known only by its input, which a nearer request may have had too.
constexpr double kCrossedShare = 0.6;
/// A flaw that is this many times rarer than another is taken for a stray form of it.
constexpr std::size_t kStrayRatio = 4;

template <typename Test>
std::size_t count(const LedgerFaults& faults, Test test) {
  return std::ranges::count_if(faults, test);
}

/// An old output is stale. One from a request that ran beside it, or from another place altogether, is swapped.
Cause cause_of_foreign(const LedgerFaults& faults, Returned pattern, const ledger::Plan& plan, const Hints& hints) {
  if (pattern == Returned::other_output || faults[0].source.output != faults[0].output ||
      faults[0].source.model != faults[0].model)
    return Cause::swapped_output;
  if (hints.is_stale || pattern == Returned::frozen || plan.requests == 1) return Cause::stale_output;
  const std::size_t beside = count(faults, [](const Fault& fault) { return fault.source.overlapped; });
  const std::size_t elsewhere =
      count(faults, [](const Fault& fault) { return fault.source.request > 0 && fault.source.slot != fault.slot; });
  const bool is_crossed = !plan.fresh && elsewhere >= kCrossedShare * faults.size() && elsewhere >= kLeastFromElsewhere;
  return 2 * beside >= faults.size() || is_crossed ? Cause::swapped_output : Cause::stale_output;
}

/// Whether the inputs that were wrong in the baseline, and only those, were wrong every time.
bool follows_input(const LedgerFaults& faults, const StreamTrial& trial, std::span<const Workload> workloads) {
  const Workload& workload = workloads[faults[0].model];
  std::set<std::int64_t> wrong;
  for (const Fault& fault : faults) wrong.insert(fault.request);
  const std::int64_t turn = std::ssize(workloads);
  if (trial.ledger->started < 2 * turn * std::ssize(workload.cases)) return false;
  for (std::int64_t request = faults[0].model + 1; request <= trial.ledger->started; request += turn) {
    const std::optional<int> sample = trial.sample_of(request);
    if (sample && workload.cases.at(*sample).wrong_alone != wrong.contains(request)) return false;
  }
  return true;
}

class ModelFindings {
 public:
  ModelFindings(const StreamTrial& trial, std::span<const Workload> workloads, int model, const Hints& hints)
      : trial_(trial), workloads_(workloads), workload_(workloads[model]), hints_(hints) {
    for (const Fault& fault : trial.faults) {
      if (fault.model == model) by_flaw_[fault.flaw].push_back(fault);
    }
  }

  std::vector<Finding> find() {
    std::vector<Finding> findings;
    LedgerFaults& foreign = by_flaw_[Flaw::foreign];
    LedgerFaults& corrupt = by_flaw_[Flaw::corrupt];
    // A damaged output of few values may equal another sample's, or be blank, by chance.
    for (LedgerFaults* stray : {&foreign, &by_flaw_[Flaw::unwritten]}) {
      const bool is_small = !stray->empty() && workload_.cases[0].expected[stray->front().output].size() < kFewValues;
      if (is_small && stray->size() * kStrayRatio < corrupt.size()) move_into(*stray, corrupt);
    }
    if (!foreign.empty()) findings.push_back(foreign_finding(foreign));
    for (const auto& [flaw, faults] : by_flaw_) {
      if (flaw != Flaw::foreign && !faults.empty()) findings.push_back(damage_finding(flaw, faults));
    }
    return findings;
  }

 private:
  static constexpr std::int64_t kFewValues = 4;

  static void move_into(LedgerFaults& from, LedgerFaults& to) {
    to.insert(to.end(), from.begin(), from.end());
    from.clear();
    std::ranges::sort(to, {}, &Fault::request);
  }

  WrongOutputs outputs_of(const LedgerFaults& faults) const {
    return {workload_.path, workloads_.size() > 1, workload_.outputs[faults[0].output],
            which_requests(faults, trial_, workloads_.size())};
  }

  static Finding finding_of(Cause cause, const WrongOutputs& outputs) {
    return {.cause = cause,
            .tensor = outputs.output,
            .wrong_side = WrongSide::target,
            .request = outputs.requests.first,
            .facts = {SoakFact{outputs}}};
  }

  Finding foreign_finding(const LedgerFaults& faults) {
    WrongOutputs outputs = outputs_of(faults);
    describe_source(faults, workloads_, outputs);
    const Cause cause = cause_of_foreign(faults, outputs.returned, trial_.ledger->plan, hints_);
    outputs.is_stale = cause == Cause::stale_output;
    Finding finding = finding_of(cause, outputs);
    for (const Flaw flaw : {Flaw::corrupt, Flaw::unwritten}) absorb(by_flaw_[flaw], faults, finding);
    return finding;
  }

  /// Takes in the damaged outputs that merely follow from foreign ones: a buffer's first, which has no old output yet,
  /// and those that were torn by a write from beside them.
  void absorb(LedgerFaults& damaged, const LedgerFaults& foreign, Finding& finding) const {
    if (damaged.empty()) return;
    const ledger::Plan& plan = trial_.ledger->plan;
    const std::int64_t lag = foreign[0].request - foreign[0].source.request;
    const std::int64_t lead_in = std::max<std::int64_t>(plan.requests * std::ssize(workloads_), lag);
    const auto leads_in = [&](const Fault& fault) {
      return std::abs(fault.request - foreign[0].request) <= 2 * lead_in;
    };
    const bool are_first =
        std::ssize(damaged) <= lead_in && foreign.size() >= damaged.size() && std::ranges::all_of(damaged, leads_in);
    const bool are_torn = finding.cause == Cause::swapped_output && damaged.size() <= foreign.size();
    if (!are_first && !are_torn) return;
    finding.request = std::min(foreign[0].request, damaged[0].request);
    finding.facts.emplace_back(SoakFact{AlsoDamaged{std::ssize(damaged), damaged[0].request}});
    damaged.clear();
  }

  Finding damage_finding(Flaw flaw, const LedgerFaults& faults) const {
    WrongOutputs outputs = outputs_of(faults);
    outputs.returned = flaw == Flaw::corrupt     ? Returned::corrupt
                       : flaw == Flaw::unwritten ? Returned::unwritten
                                                 : Returned::missing;
    Finding finding = finding_of(flaw == Flaw::corrupt ? Cause::corrupt_output : Cause::unwritten_output, outputs);
    describe_values(faults[0], trial_, workload_, finding);
    if (flaw != Flaw::missing && follows_input(faults, trial_, workloads_))
      finding.facts.emplace_back(SoakFact{FollowsInput{workload_.cases[faults[0].sample].origin}});
    return finding;
  }

  const StreamTrial& trial_;
  std::span<const Workload> workloads_;
  const Workload& workload_;
  const Hints& hints_;
  std::map<Flaw, LedgerFaults> by_flaw_;
};

}  // namespace

std::vector<Finding> wrong_outputs(const StreamTrial& trial, std::span<const Workload> workloads, const Hints& hints) {
  std::vector<Finding> findings;
  for (int model = 0; model < std::ssize(workloads); ++model) {
    std::ranges::move(ModelFindings(trial, workloads, model, hints).find(), std::back_inserter(findings));
  }
  return findings;
}

bool is_frozen(const StreamTrial& trial) {
  std::set<std::pair<int, int>> sources;
  for (const Fault& fault : trial.faults) {
    if (fault.flaw == Flaw::foreign) sources.emplace(fault.source.model, fault.source.sample);
  }
  return sources.size() == 1 && trial.faults.size() >= kLeastFromElsewhere;
}

}  // namespace whydiff
