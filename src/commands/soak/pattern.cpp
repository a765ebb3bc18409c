#include "commands/soak/pattern.h"

#include <algorithm>
#include <set>

#include "metrics/alike.h"

namespace whydiff {
namespace {

using ledger::Fault;
using namespace soak_facts;

/// Fewer faults fit some pattern by chance.
constexpr std::size_t kLeastForPattern = 3;
constexpr std::size_t kExamples = 3;
/// Fewer wrong values than this equal another sample's by chance.
constexpr std::size_t kLeastBorrowedValues = 2;

template <typename Key>
bool all_share(const LedgerFaults& faults, Key key) {
  return std::ranges::all_of(faults, [&](const Fault& fault) { return key(fault) == key(faults[0]); });
}

/// Whether every `step`th request from the first fault is one, as far as that could be seen.
bool recurs_every(std::int64_t step, const LedgerFaults& faults, const StreamTrial& trial) {
  std::set<std::int64_t> accounted;
  for (const Fault& fault : faults) {
    if ((fault.request - faults[0].request) % step != 0) return false;
    accounted.insert(fault.request);
  }
  for (const ledger::Slot& slot : trial.in_flight()) accounted.insert(slot.request);
  accounted.insert(trial.ledger->refusal.request);
  // An output that never changes is right for one of the inputs.
  const bool is_stuck =
      faults[0].flaw == ledger::Flaw::foreign && all_share(faults, [](const Fault& f) { return f.source.sample; });
  for (std::int64_t request = faults[0].request; request <= trial.ledger->started; request += step) {
    if (!accounted.contains(request) && !(is_stuck && trial.sample_of(request) == faults[0].source.sample))
      return false;
  }
  return true;
}

void add_examples(const Tensor& expected, const Tensor& got, const std::vector<std::int64_t>& places,
                  Finding& finding) {
  for (std::size_t i = 0; i < std::min(places.size(), kExamples); ++i) {
    finding.examples.push_back(
        {coordinates_of(places[i], expected.shape()), expected.at(places[i]), got.at(places[i])});
  }
}

/// Whether all the wrong values are those of one other sample, as when a buffer is read while it is being written.
bool are_borrowed(const Fault& fault, const Workload& workload, const Tensor& got,
                  const std::vector<std::int64_t>& places) {
  return places.size() >= kLeastBorrowedValues && std::ranges::any_of(workload.cases, [&](const Case& other) {
           const Tensor& theirs = other.expected[fault.output];
           return theirs.size() == got.size() && is_float(theirs.dtype()) &&
                  std::ranges::all_of(places, [&](std::int64_t i) {
                    return got.at(i) != 0 &&
                           ledger::is_near(theirs.at(i), got.at(i), other.tolerances[fault.output].at(i).sameness);
                  });
         });
}

Recurrence recurrence_of(const LedgerFaults& faults, const StreamTrial& trial, std::int64_t turn) {
  if (faults.size() == 1) return Recurrence::once;
  if (recurs_every(turn, faults, trial)) return Recurrence::every;
  if (faults.back().request - faults[0].request == turn * (std::ssize(faults) - 1)) return Recurrence::burst;
  if (faults.size() >= kLeastForPattern && recurs_every(faults[1].request - faults[0].request, faults, trial))
    return Recurrence::periodic;
  const ledger::Plan& plan = trial.ledger->plan;
  const bool in_one_slot = all_share(faults, [](const Fault& fault) { return fault.slot; });
  return faults.size() > 2 * kLeastForPattern && in_one_slot && plan.requests > 1 && !plan.fresh
             ? Recurrence::one_request
             : Recurrence::irregular;
}

std::int64_t lag_of(const Fault& fault) { return fault.request - fault.source.request; }

Returned foreign_pattern(const LedgerFaults& faults) {
  const auto is_same_output = [](const Fault& fault) {
    return fault.source.model == fault.model && fault.source.output == fault.output;
  };
  if (faults.size() == 1) return Returned::single;
  if (std::ranges::none_of(faults, is_same_output)) return Returned::other_output;
  if (all_share(faults, [](const Fault& fault) { return fault.source.sample; })) return Returned::frozen;
  if (all_share(faults, lag_of) && lag_of(faults[0]) > 0) return Returned::lag;
  return std::ranges::all_of(faults, [](const Fault& fault) { return fault.source.slot == fault.slot; })
             ? Returned::own_previous
             : Returned::mixed;
}

}  // namespace

WrongRequests which_requests(const LedgerFaults& faults, const StreamTrial& trial, std::size_t model_count) {
  // Models take turns.
  const auto turn = static_cast<std::int64_t>(model_count);
  WrongRequests requests{recurrence_of(faults, trial, turn), std::ssize(faults), trial.ledger->finished / turn,
                         faults[0].request, faults.back().request};
  if (requests.recurrence == Recurrence::periodic) requests.period = (faults[1].request - faults[0].request) / turn;
  if (requests.recurrence == Recurrence::one_request) requests.place = faults[0].slot % trial.ledger->plan.requests + 1;
  return requests;
}

void describe_source(const LedgerFaults& faults, std::span<const Workload> workloads, WrongOutputs& outputs) {
  const Fault& first = faults[0];
  const Fault::Source& source = first.source;
  outputs.returned = foreign_pattern(faults);
  if (outputs.returned == Returned::lag) outputs.lag = lag_of(first) / std::ssize(workloads);
  outputs.source = {.request = source.request, .was_in_flight = source.overlapped && source.request != first.request};
  if (source.model != first.model) {
    outputs.source.model = workloads[source.model].path;
  } else if (source.output != first.output) {
    outputs.source.output = workloads[source.model].outputs[source.output];
  }
}

void describe_values(const Fault& fault, const StreamTrial& trial, const Workload& workload, Finding& finding) {
  if (!trial.exhibits.contains(fault.request)) return;
  const Tensor& got = trial.exhibits.at(fault.request);
  const Case& its = workload.cases[fault.sample];
  const Tensor& expected = its.expected[fault.output];
  if (!same_extents(expected.shape(), got.shape())) {
    finding.facts.emplace_back(SoakFact{WrongShape{expected.shape(), got.shape()}});
    return;
  }
  const std::vector<std::int64_t> places = places_beyond(expected, got, its.tolerances[fault.output]);
  if (places.empty()) return;
  add_examples(expected, got, places, finding);
  const double fill = got.at(places[0]);
  const bool is_one_value =
      std::ranges::all_of(places, [&](std::int64_t i) { return ledger::is_near(fill, got.at(i), 0); });
  WrongValues values{std::ssize(places), got.size()};
  if (places.size() > 1 && is_one_value) {
    values.fill = fill;
  } else {
    values.are_borrowed = are_borrowed(fault, workload, got, places);
  }
  finding.facts.emplace_back(SoakFact{values});
}

}  // namespace whydiff
