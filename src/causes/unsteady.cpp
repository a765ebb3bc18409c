#include "causes/unsteady.h"

#include <algorithm>

#include "causes/fault_search.h"
#include "findings/facts/judge.h"
#include "findings/verdict.h"
#include "metrics/alike.h"
#include "metrics/output.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

using search_facts::Variation;

/// A race may spare a few calls, and calls cost little beside loading.
constexpr int kCallsInProbe = 8;

class VariationSearch {
 public:
  VariationSearch(Truth& truth, const Side& side, const Calls& calls, double timeout)
      : truth_(truth),
        side_(side),
        calls_(calls),
        timeout_(timeout),
        device_{number_of(side.identity.precision.value_or(DType::f32))},
        whole_(truth, inputs_in(side.tensors, truth.model.graph), device_) {}

  /// The first output that differs from the first call's, or "".
  std::string changed_in(const TensorMap& outputs) { return whole_.first(calls_.in_turn.front(), outputs); }

  /// `call` is the one that differed, from 0. Nothing stands for that after other inputs.
  void explain(const Spec& spec, std::optional<std::size_t> call, Finding& finding) {
    after_other_inputs_ = !call;
    FaultSearch search(truth_, spec, [&](const Spec& tried, const std::optional<Probe>& probe) {
      return std::optional(varies(tried, probe));
    });
    Experiment& experiment = search.experiment();
    const std::optional<Witness> witness =
        experiment.control_ever_fails() ? search.locate({!after_other_inputs_}) : std::nullopt;
    if (witness) finding.tensor = varying_.at(witness->probe.nodes);

    Variation fact{.first_call_is_right = is_right(calls_.in_turn.front())};
    if (experiment.control_always_fails()) {
      // The control holds calls against those before them, and this holds each against the same call of another
      // session.
      const auto cure = experiment.cured_by(
          on_runtime(spec, timeout_, [&](Session& session) { return outcome_of(!repeats_what_was_seen(session)); }));
      if (cure) fact.kind = call ? Variation::Kind::call_number : Variation::Kind::earlier_inputs;
      if (cure && cure->cured.empty()) fact.kind = Variation::Kind::chance;
    }
    fact.call = static_cast<std::int64_t>(call.value_or(0)) + 1;
    finding.facts.emplace_back(SearchFact{fact});
    search.describe(witness, search.remedies(side_.passes, witness), finding);
  }

 private:
  bool is_right(const TensorMap& outputs) const {
    return std::ranges::all_of(outputs, [&](const auto& output) {
      if (!truth_.tensors.contains(output.first)) return false;
      const std::optional<Metrics> metrics = measure_output(load(truth_.tensors, output.first), output.second);
      return metrics && Requirement().met_by(*metrics);
    });
  }

  TensorMap load_and_warm(Session& session, const std::optional<Probe>& probe) const {
    TensorMap feed = load_probe(session, truth_, side_.tensors, probe);
    for (std::size_t i = 0; after_other_inputs_ && i < calls_.earlier_inputs.size(); ++i)
      session.infer(calls_.earlier_inputs[i]);
    return feed;
  }

  bool repeats_what_was_seen(Session& session) {
    const TensorMap feed = load_and_warm(session, {});
    const auto repeats = [&](const TensorMap& seen) { return whole_.first(seen, session.infer(feed)).empty(); };
    return after_other_inputs_ ? repeats(calls_.after_those.value()) : std::ranges::all_of(calls_.in_turn, repeats);
  }

  bool varies(const Spec& spec, const std::optional<Probe>& probe) {
    std::unique_ptr<Session> session = open_session(spec, timeout_);
    const TensorMap feed = load_probe(*session, truth_, side_.tensors, probe);
    const TensorMap first = session->infer(feed);
    if (after_other_inputs_) {
      session = open_session(spec, timeout_);
      load_and_warm(*session, probe);
    }
    RunComparison own(truth_, outside_of(truth_, side_.tensors, probe), device_);
    for (int call = 1; call < kCallsInProbe; ++call) {
      const std::string tensor = (probe ? own : whole_).first(first, session->infer(feed));
      if (tensor.empty()) continue;
      if (probe) varying_[probe->nodes] = tensor;
      return true;
    }
    return false;
  }

  Truth& truth_;
  const Side& side_;
  const Calls& calls_;
  double timeout_;
  DeviceModel device_;
  RunComparison whole_;
  bool after_other_inputs_ = false;
  /// By the probe's nodes.
  std::map<NodeList, std::string> varying_;
};

}  // namespace

std::optional<Finding> find_unsteadiness(Truth& truth, Side& side, const Calls& calls, double timeout) {
  if (calls.in_turn.empty()) return std::nullopt;
  VariationSearch search(truth, side, calls, timeout);
  const auto changed =
      std::ranges::find_if(calls.in_turn, [&](const TensorMap& again) { return !search.changed_in(again).empty(); });
  const bool in_turn = changed != calls.in_turn.end();
  const TensorMap& other = in_turn ? *changed : calls.after_those ? *calls.after_those : calls.in_turn.front();
  const std::string output = search.changed_in(other);
  if (output.empty()) return std::nullopt;

  side.unsteady.push_back(output);
  const JudgeFact fact =
      judge_facts::Unsteady{side.which, output, measure_alike(calls.in_turn.front().at(output), other.at(output))};
  if (side.which == WrongSide::reference) return unmeasured_finding(Gap::reference, output, fact);
  Finding finding{.cause = Cause::nondeterministic, .tensor = output, .wrong_side = side.which, .facts = {fact}};
  // A runner that gives only the outputs has no SPEC left.
  if (side.spec) {
    search.explain(*side.spec, in_turn ? std::optional<std::size_t>(changed - calls.in_turn.begin()) : std::nullopt,
                   finding);
  }
  return finding;
}

}  // namespace whydiff
