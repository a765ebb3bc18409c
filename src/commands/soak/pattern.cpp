#include "commands/soak/pattern.h"

#include <algorithm>
#include <set>

#include "commands/soak/findings.h"
#include "core/error.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using ledger::Fault;

/// Fewer faults fit some pattern by chance.
constexpr std::size_t kLeastForPattern = 3;
constexpr std::size_t kExamples = 3;
/// Fewer wrong values than this equal another sample's by chance.
constexpr std::size_t kLeastBorrowedValues = 2;

template <typename Key>
bool all_share(const Faults& faults, Key key) {
  return std::ranges::all_of(faults, [&](const Fault& fault) { return key(fault) == key(faults[0]); });
}

/// Whether every `step`th request from the first fault is one, as far as that could be seen.
bool recurs_every(std::int64_t step, const Faults& faults, const Trial& trial) {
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

}  // namespace

Phrase which_requests(const Faults& faults, const Trial& trial, std::size_t model_count) {
  const std::string first = ordinal(faults[0].request);
  if (faults.size() == 1) return {"once", fmt::format("The {} request", first)};
  // Models take turns.
  const auto turn = static_cast<std::int64_t>(model_count);
  if (recurs_every(turn, faults, trial)) return {"every", fmt::format("Every request from the {}", first)};
  const std::int64_t gap = faults[1].request - faults[0].request;
  const std::int64_t span = faults.back().request - faults[0].request;
  if (span == turn * (std::ssize(faults) - 1)) {
    return {"burst", fmt::format("Every request from the {} to the {}", first, ordinal(faults.back().request))};
  }
  const ledger::Plan& plan = trial.ledger->plan;
  const bool in_one_slot = all_share(faults, [](const Fault& fault) { return fault.slot; });
  if (faults.size() >= kLeastForPattern && recurs_every(gap, faults, trial)) {
    return {"periodic", fmt::format("Every {} request from the {}", ordinal(gap / turn), first)};
  }
  const std::string some = fmt::format("{} of {}, from the {}", with_commas(faults.size()),
                                       counted(trial.ledger->finished / turn, "request"), first);
  if (faults.size() > 2 * kLeastForPattern && in_one_slot && plan.requests > 1 && !plan.fresh) {
    return {"one-request",
            fmt::format("{}, all on the {} of the pool,", some, ordinal(faults[0].slot % plan.requests + 1)), true};
  }
  return {"irregular", some + ",", true};
}

std::string whose_output(const Fault& fault, std::span<const Workload> workloads) {
  const Fault::Source& source = fault.source;
  std::string text = source.request == 0               ? "an output from before this stream"
                     : source.request == fault.request ? "its own output"
                                                       : fmt::format("the {}'s output", ordinal(source.request));
  if (source.model != fault.model) return fmt::format("{}, of {}", text, workloads[source.model].path);
  return source.output == fault.output ? text
                                       : fmt::format("{} \"{}\"", text, workloads[source.model].outputs[source.output]);
}

Phrase whose_outputs(const Faults& faults, std::span<const Workload> workloads) {
  const Fault& first = faults[0];
  const auto lag_of = [](const Fault& fault) { return fault.request - fault.source.request; };
  const auto is_same_output = [](const Fault& fault) {
    return fault.source.model == fault.model && fault.source.output == fault.output;
  };
  if (faults.size() == 1) return {"single", whose_output(first, workloads)};
  if (std::ranges::none_of(faults, is_same_output)) {
    return {"other-output",
            first.source.model != first.model
                ? "an output of " + workloads[first.source.model].path
                : fmt::format("\"{}\" in its place", workloads[first.model].outputs[first.source.output])};
  }
  if (all_share(faults, [](const Fault& fault) { return fault.source.sample; }))
    return {"frozen", whose_output(first, workloads)};
  if (all_share(faults, lag_of) && lag_of(first) > 0) {
    const std::int64_t lag = lag_of(first) / std::ssize(workloads);
    return {"lag",
            lag == 1 ? "the output of the one before it" : fmt::format("the output of the one {} before it", lag)};
  }
  if (std::ranges::all_of(faults, [](const Fault& fault) { return fault.source.slot == fault.slot; })) {
    return {"own-previous", "an output that the same request gave earlier"};
  }
  return {"mixed", "another request's output"};
}

void describe_values(const Fault& fault, const Trial& trial, const Workload& workload, Finding& finding) {
  if (!trial.exhibits.contains(fault.request)) return;
  const Tensor& got = trial.exhibits.at(fault.request);
  const Case& its = workload.cases[fault.sample];
  const Tensor& expected = its.expected[fault.output];
  const std::string which = ordinal(fault.request);
  if (!same_extents(expected.shape(), got.shape())) {
    finding.summary += fmt::format(" In the {} its shape is {}, not {}.", which, shape_text(got.shape()),
                                   shape_text(expected.shape()));
    return;
  }
  const std::vector<std::int64_t> places = places_beyond(expected, got, its.tolerances[fault.output]);
  if (places.empty()) return;
  finding.evidence.push_back({"wrong_values", std::ssize(places)});
  add_examples(expected, got, places, finding);
  const double fill = got.at(places[0]);
  const bool is_one_value =
      std::ranges::all_of(places, [&](std::int64_t i) { return ledger::is_near(fill, got.at(i), 0); });
  finding.summary += fmt::format(" In the {}, {} of {} {} wrong", which, with_commas(places.size()),
                                 counted(got.size(), "value"), places.size() == 1 ? "is" : "are");
  if (places.size() > 1 && is_one_value) {
    finding.summary += std::isnan(fill) ? ", all NaN" : fmt::format(", all {:g}", fill);
  } else if (are_borrowed(fault, workload, got, places)) {
    finding.summary += ", and they are those of another request's output";
  }
  finding.summary += ".";
}

}  // namespace whydiff
