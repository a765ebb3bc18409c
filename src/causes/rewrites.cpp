#include "causes/rewrites.h"

#include <algorithm>

#include "causes/passes.h"
#include "causes/search.h"
#include "core/error.h"
#include "core/progress.h"
#include "exact/traits.h"
#include "replay/run_comparison.h"
#include "trace/capture.h"

namespace whydiff {
namespace {

using Result = cause_facts::OptimiserTried::Result;

/// In each window. Leads that turn out harmless count too.
constexpr int kMostHiddenSearches = 6;

/// A run of some nodes, in which only some of their tensors are exposed.
struct Probe {
  NodeList nodes;
  Names exposed;
};

Names without(Names names, const Names& removed) {
  const NameSet gone(removed.begin(), removed.end());
  std::erase_if(names, [&](const std::string& name) { return gone.contains(name); });
  return names;
}

class RewriteSearch {
 public:
  RewriteSearch(ReplayedSide& replayed, Faults& faults)
      : replayed_(replayed),
        truth_(replayed.truth),
        side_(replayed.side),
        spec_(side_.spec.value()),
        has_switch_(spec_.runtime == RuntimeKind::onnxruntime),
        faults_(faults) {}

  void seek_hidden() {
    const Graph& graph = truth_.model.graph;
    TensorMap exposed_outputs;
    for (const auto& [name, tensor] : side_.outputs) {
      if (side_.tensors.contains(name)) exposed_outputs[name] = load(side_.tensors, name);
    }
    RunComparison deviation(truth_, inputs_in(side_.tensors, graph), replayed_.replayer.arithmetic().device);
    const bool has_lead = !deviation.first(exposed_outputs, side_.outputs).empty();
    const bool unchanged = std::ranges::all_of(
        exposed_outputs, [&](const auto& output) { return identical(output.second, side_.outputs.at(output.first)); });
    for (const NodeList& window : side_.windows) {
      Names kept;
      if (!unchanged) kept = check_quantized_groups(window);
      if (has_lead) bisect(window, kept);
    }
    session_.reset();
  }

  /// A fault is the optimiser's if it goes when that is off, when the operator runs alone, or when the group's tensors
  /// are exposed.
  void review(Fault& fault) {
    const Check check = fault.steps.front().check;
    const bool is_hidden = !fault.steps.front().fact.hidden_by_exposing.empty();
    const Probe alone{check.nodes, {check.tensor}};
    // The group alone is much quicker to load, if it still shows the fault.
    const std::optional<Outcome> by_itself = on(spec_, observing(alone, {check.tensor}))();
    const bool shows_alone = by_itself && by_itself->at(check.tensor).fails;
    const Probe scene = shows_alone ? alone : is_hidden ? *found_in_.at(check.tensor) : all_exposed(window_of(check));
    const Observation observe = observing(scene, {check.tensor});
    Experiment experiment(on(spec_, observe), kRuntimeRepeats);

    const Spec plain = has_switch_ && !is_hidden ? without_passes(spec_, {}) : spec_;
    const std::optional<Experiment::Cure> cure =
        experiment.cured_by(on(plain, observing(is_hidden ? all_exposed(scene.nodes) : alone, {check.tensor})));
    fault.is_rewrite = cure && !cure->cured.empty();
    if (fault.is_rewrite) {
      fault.tried = {has_switch_ ? Result::right_unoptimised : is_hidden ? Result::right_exposed : Result::right_alone};
      if (has_switch_) fault.passes = guilty_passes(replayed_, observe, experiment);
    } else if (is_hidden || !cure || cure->uncured.empty()) {
      fault.tried = {Result::unsettled};
      return;
    } else if (has_switch_) {
      fault.tried = {Result::wrong_unoptimised};
    }
    if (has_switch_ || !is_hidden) split_off_unlike(fault, has_switch_ ? without_passes(spec_, fault.passes) : spec_);
  }

 private:
  Probe all_exposed(const NodeList& nodes) const {
    Probe probe{nodes, outputs_of(truth_.model.graph, nodes)};
    std::erase_if(probe.exposed, [&](const std::string& name) { return !side_.tensors.contains(name); });
    return probe;
  }

  const NodeList& window_of(const Check& check) const {
    return *std::ranges::lower_bound(side_.windows, check.nodes.back(), {},
                                     [](const NodeList& window) { return window.back(); });
  }

  TensorMap run(Session& session, const Probe& probe) const {
    const Names inside = outputs_of(truth_.model.graph, probe.nodes);
    const NameSet computed(inside.begin(), inside.end());
    TensorMap tensors;
    run_part(
        session, truth_.model, probe.exposed, side_.tensors,
        [&](const std::string& name) { return !computed.contains(name); },
        [&](const std::string& name, const Tensor& tensor) { tensors[name] = tensor; });
    return tensors;
  }

  /// Nothing if the runtime refuses this probe, or dies of it.
  std::optional<TensorMap> try_run(const Probe& probe) {
    report_progress("searching for a fused group");
    try {
      if (!session_) session_ = open_session(spec_, replayed_.options.timeout);
      return run(*session_, probe);
    } catch (const Error&) {
    } catch (const WorkerFailure&) {
      session_.reset();
    }
    return std::nullopt;
  }

  /// Replays a probe's results in place of the recorded ones.
  Replayer replayer_of(const Probe& probe, const TensorMap& results) const {
    Recording recording = side_.tensors;
    for (const std::string& name : outputs_of(truth_.model.graph, probe.nodes)) recording.erase(name);
    for (const auto& [name, tensor] : results) recording[name] = entry_of(name, tensor);
    return replayed_.replayer.with(recording);
  }

  Observation observing(const Probe& probe, const Names& tensors) const {
    return [this, probe, tensors](Session& session) {
      Replayer replayer = replayer_of(probe, run(session, probe));
      Outcome outcome;
      for (const std::string& tensor : tensors)
        outcome[tensor] = {replayer.check(tensor).outcome != Check::Outcome::healthy};
      return outcome;
    };
  }

  Trial on(const Spec& spec, Observation observe) const {
    return on_runtime(spec, replayed_.options.timeout, std::move(observe));
  }

  /// The steps that answer to `remedy` otherwise than the first one did are another fault.
  void split_off_unlike(Fault& fault, const Spec& remedy) {
    std::map<const NodeList*, Probe> probes;
    for (const WrongStep& step : std::span(fault.steps).subspan(1)) {
      Probe& probe = probes[&window_of(step.check)];
      probe.nodes.insert(probe.nodes.end(), step.check.nodes.begin(), step.check.nodes.end());
      probe.exposed.push_back(step.check.tensor);
    }
    Names unlike;
    for (const auto& [window, probe] : probes) {
      for (const auto& [tensor, harm] : on(remedy, observing(probe, probe.exposed))().value_or(Outcome{})) {
        if (harm.fails == fault.is_rewrite) unlike.push_back(tensor);
      }
    }
    faults_.split(fault, unlike);
  }

  /// Replays the groups that end after `hidden` tensors. Gives the hidden tensors of those that are wrong.
  Names add_wrong_groups(const NodeList& window, const Names& hidden, bool must_join = false) {
    if (hidden.empty()) return {};
    const auto probe = std::make_shared<Probe>(Probe{window, without(all_exposed(window).exposed, hidden)});
    const std::optional<TensorMap> results = try_run(*probe);
    if (!results) return {};
    Replayer replayer = replayer_of(*probe, *results);
    const NameSet is_hidden(hidden.begin(), hidden.end());
    Names guilty;
    for (const auto& tensor : probe->exposed) {
      Names inside = outputs_of(truth_.model.graph, replayer.scenario(tensor).nodes);
      std::erase_if(inside, [&](const std::string& name) { return !is_hidden.contains(name); });
      if (inside.empty() || !results->contains(tensor)) continue;
      const Check check = replayer.check(tensor);
      if (check.outcome != Check::Outcome::wrong) continue;
      // The probe's other results need not stay in memory.
      Recording own{{tensor, replayed_.spill.keep(tensor, results->at(tensor))}};
      for (const std::string& leaf : replayer.leaves_of(check.nodes))
        own[leaf] = results->contains(leaf) ? replayed_.spill.keep(leaf, results->at(leaf)) : side_.tensors.at(leaf);
      if (!faults_.add_hidden(check, replayer.with(own), inside, must_join)) continue;
      found_in_[tensor] = probe;
      guilty.insert(guilty.end(), inside.begin(), inside.end());
    }
    return guilty;
  }

  /// The recorded tensors of a window that are read only inside it.
  Names inner_tensors(const NodeList& window) const {
    Names names = all_exposed(window).exposed;
    std::erase_if(names, [&](const std::string& name) {
      const NodeList& readers = truth_.edges.consumers(name);
      return truth_.edges.is_output(name) || readers.empty() ||
             (readers.back() > window.back() && !truth_.edges.is_constant(name));
    });
    return names;
  }

  const Node& maker_of(const std::string& tensor) const { return truth_.node(truth_.edges.producer(tensor).value()); }

  /// Integer kernels may each be a step off, which drowns a real fault in the outputs. So every group from a
  /// dequantizer to a quantizer is left to fuse at once, and replayed by itself.
  Names check_quantized_groups(const NodeList& window) {
    Names hidden = inner_tensors(window);
    std::erase_if(hidden, [&](const std::string& name) {
      const auto quantizes = [&](std::size_t position) { return traits::is_quantizer(truth_.node(position)); };
      return !traits::dequantizes(maker_of(name)) && std::ranges::none_of(truth_.edges.consumers(name), quantizes);
    });
    return add_wrong_groups(window, hidden);
  }

  /// The candidates that lie between the same operators as a guilty tensor, where the same fusion is likely.
  Names placed_alike(Names candidates, const Names& guilty) const {
    const auto place_of = [&](const std::string& tensor) {
      return std::pair(maker_of(tensor).op_type, truth_.node(truth_.edges.consumers(tensor).front()).op_type);
    };
    std::set<std::pair<std::string, std::string>> places;
    for (const std::string& tensor : guilty) places.insert(place_of(tensor));
    std::erase_if(candidates, [&](const std::string& tensor) { return !places.contains(place_of(tensor)); });
    return candidates;
  }

  /// Finds the fewest tensors that must stay hidden for the window's results to change, again and again.
  void bisect(const NodeList& window, const Names& already_found) {
    const Names all = all_exposed(window).exposed;
    Names candidates = inner_tensors(window);
    TensorMap baseline;
    for (const std::string& name : without(all, candidates)) baseline[name] = load(side_.tensors, name);
    Recording start = side_.tensors;
    for (const std::string& name : all) start.erase(name);
    RunComparison deviation(truth_, start, replayed_.replayer.arithmetic().device);
    const auto deviates = [&](const Names& hidden) {
      const std::optional<TensorMap> results = try_run({window, without(all, hidden)});
      return results && !deviation.first(baseline, *results).empty();
    };
    candidates = without(candidates, already_found);
    for (int search = 0; search < kMostHiddenSearches && !candidates.empty() && deviates(candidates); ++search) {
      const Names hidden = minimal_subset(candidates, deviates);
      const Names guilty = add_wrong_groups(window, hidden);
      candidates = without(candidates, hidden);
      candidates = without(candidates, add_wrong_groups(window, placed_alike(candidates, guilty), true));
    }
  }

  ReplayedSide& replayed_;
  Truth& truth_;
  const Side& side_;
  const Spec& spec_;
  /// Whether its optimiser can be turned off.
  bool has_switch_;
  Faults& faults_;
  std::unique_ptr<Session> session_;
  /// The probe that showed each hidden step.
  std::map<std::string, std::shared_ptr<const Probe>> found_in_;
};

}  // namespace

void find_rewrites(ReplayedSide& replayed, Faults& faults) {
  if (!replayed.side.is_vendor_runtime()) return;
  RewriteSearch search(replayed, faults);
  search.seek_hidden();
  // The list grows as faults are split.
  for (std::size_t i = 0; i < std::min(faults.list().size(), kMostFaultsTried); ++i) search.review(faults.list()[i]);
}

}  // namespace whydiff
