#include "causes/untouched.h"

#include <algorithm>

#include "causes/fault_search.h"
#include "causes/hidden_lead.h"
#include "causes/passes.h"
#include "exact/traits.h"
#include "findings/region.h"
#include "metrics/alike.h"
#include "metrics/output.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

TensorMap run(const ReplayedSide& replayed, const Spec& spec, const std::optional<Probe>& probe) {
  const std::unique_ptr<Session> session = open_session(spec, replayed.options.timeout);
  return session->infer(load_probe(*session, replayed.truth, replayed.side.tensors, probe));
}

/// The first result that misses the requirement against the exposed run, or "".
std::string first_spoiled(const ReplayedSide& replayed, const TensorMap& results) {
  for (const auto& [name, tensor] : results) {
    if (!replayed.side.tensors.contains(name) || replayed.truth.random_tensors.contains(name)) continue;
    const std::optional<Metrics> metrics = measure_output(load(replayed.side.tensors, name), tensor);
    if (!metrics || !replayed.requirement.met_by(*metrics)) return name;
  }
  return "";
}

Names right_when_exposed(const ReplayedSide& replayed, Names goals) {
  std::erase_if(goals, [&](const std::string& goal) {
    return !replayed.side.tensors.contains(goal) ||
           !replayed.failing_in({{goal, load(replayed.side.tensors, goal)}}).empty();
  });
  return goals;
}

}  // namespace

std::optional<Finding> find_untouched_fault(ReplayedSide& replayed, const Names& goals) {
  const Side& side = replayed.side;
  const Truth& truth = replayed.truth;
  const Names hidden = side.is_vendor_runtime() ? right_when_exposed(replayed, goals) : Names{};
  if (hidden.empty()) return std::nullopt;

  std::map<NodeList, std::pair<std::string, TensorEntry>> spoiled;
  bool was_right = false;
  FaultSearch search(truth, side.spec.value(), [&](const Spec& spec, const std::optional<Probe>& probe) {
    const TensorMap results = run(replayed, spec, probe);
    if (!probe) {
      was_right = std::ranges::count(replayed.failing_in(results), hidden.front()) == 0;
      return std::optional(!was_right);
    }
    const std::string name = first_spoiled(replayed, results);
    if (!name.empty()) spoiled[probe->nodes] = {name, replayed.spill.keep(name, results.at(name))};
    return std::optional(!name.empty());
  });
  search_facts::WrongUntouched fact{hidden.front()};
  Experiment& experiment = search.experiment();
  fact.varies_by_session = !experiment.control_always_fails() && (experiment.control_ever_fails() || was_right);
  const std::optional<Witness> witness = experiment.control_ever_fails() ? search.locate() : std::nullopt;

  Finding finding{.cause = Cause::graph_rewrite, .tensor = fact.output, .wrong_side = side.which};
  Tensor got = side.outputs.at(fact.output);
  if (witness) {
    const auto& [name, entry] = spoiled.at(witness->probe.nodes);
    Recording recording = outside_of(truth, side.tensors, witness->probe);
    recording[name] = entry;
    finding.tensor = name;
    got = load(recording, name);
    fact.is_legal = replayed.replayer.with(recording).check(name).outcome == Check::Outcome::healthy;
    const auto is_quantized = [&](std::size_t position) { return traits::is_quantized(truth.node(position)); };
    if (fact.is_legal) {
      finding.cause =
          std::ranges::any_of(witness->blamed, is_quantized) ? Cause::quantization : Cause::accumulated_rounding;
    }
  }
  search_facts::SettingsTried remedies = search.remedies(side.passes, witness);
  if (fact.varies_by_session) finding.cause = Cause::nondeterministic;
  if (!witness && !fact.varies_by_session) {
    if (remedies.cures.empty()) return std::nullopt;
    finding.cause = Cause::divergence;
  }
  fact.error = measure_alike(load(side.tensors, finding.tensor), got);
  if (fact.error) finding.examples = examples_of(*fact.error);
  finding.facts.emplace_back(SearchFact{std::move(fact)});
  search.describe(witness, std::move(remedies), finding);
  return finding;
}

void add_other_remedies(ReplayedSide& replayed, std::vector<Finding>& findings) {
  const auto is_open = [](const Finding& finding) {
    return finding.cause == Cause::graph_rewrite && !goes_with_optimiser_off(finding);
  };
  if (std::ranges::none_of(findings, is_open)) return;
  const Side& side = replayed.side;
  const TensorMap exposed = exposed_outputs(side);
  RunComparison deviation(replayed.truth, inputs_in(side.tensors, replayed.truth.model.graph),
                          replayed.replayer.arithmetic().device);
  FaultSearch search(replayed.truth, side.spec.value(), [&](const Spec& spec, const std::optional<Probe>& probe) {
    return std::optional(!deviation.first(exposed, run(replayed, spec, probe)).empty());
  });
  if (deviation.first(exposed, side.outputs).empty()) return;
  const search_facts::SettingsTried remedies = search.remedies(side.passes, {});
  // Among several faults, a setting that fails to cure all may still cure one.
  if (remedies.cures.empty() && findings.size() > 1) return;
  for (Finding& finding : findings) {
    if (is_open(finding)) search.describe({}, remedies, finding);
  }
}

}  // namespace whydiff
