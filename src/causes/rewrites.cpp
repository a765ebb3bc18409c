#include "causes/rewrites.h"

#include <algorithm>

#include "causes/hidden_lead.h"
#include "causes/hidden_tensors.h"
#include "causes/passes.h"
#include "causes/probe.h"
#include "causes/search.h"
#include "core/error.h"
#include "core/progress.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

using Result = cause_facts::OptimiserTried::Result;

/// In each window. Leads that turn out harmless count too.
constexpr int kMostHiddenSearches = 6;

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
    const bool has_lead = has_hidden_lead(replayed_, !faults_.list().empty());
    const bool unchanged = !exposing_changes_outputs();
    for (const NodeList& window : side_.windows) {
      if (!unchanged) check_quantized_groups(window);
      if (has_lead) bisect(window);
    }
    // Legal integer kernels would be all that this finds.
    if (has_lead && side_.windows.size() > 1 && !has_quantizers(truth_)) search_across_windows();
    session_.reset();
  }

  /// Takes out the steps that are right alone, and right among the others once their inputs stay inside the runtime.
  void drop_what_exposing_spoiled(Fault& fault) {
    if (!fault.is_rewrite || !fault.steps.front().fact.hidden_by_exposing.empty() || !exposing_changes_outputs())
      return;
    while (!fault.steps.empty() && is_right_unexposed(fault.steps.front().check))
      fault.steps.erase(fault.steps.begin());
  }

  /// A fault is the optimiser's if it goes when that is off, when the operator runs alone, or when the group's tensors
  /// are exposed.
  void review(Fault& fault) {
    const Check check = fault.steps.front().check;
    const bool is_hidden = !fault.steps.front().fact.hidden_by_exposing.empty();
    Probe alone{check.nodes, {check.tensor}};
    // A step between two integer kernels starts at a float that was not recorded.
    for (const std::string& leaf : fault.steps.front().replayer->leaves_of(check.nodes)) {
      if (!side_.tensors.contains(leaf)) alone.exposed.push_back(leaf);
    }
    // The group alone is much quicker to load, if it still shows the fault.
    const std::optional<Outcome> by_itself = on(spec_, observing(alone, {check.tensor}))();
    const bool shows_alone = by_itself && by_itself->at(check.tensor).fails;
    const Probe scene = shows_alone ? alone : is_hidden ? *found_in_.at(check.tensor) : all_exposed(window_of(check));
    const Observation observe = observing(scene, {check.tensor});
    Experiment experiment(on(spec_, observe), kRuntimeRepeats);

    const Spec plain = has_switch_ && !is_hidden ? without_passes(spec_, {}) : spec_;
    const std::optional<Experiment::Cure> cure = experiment.cured_by(
        on(plain, observing(is_hidden ? all_exposed(scene.nodes, scene.exposed) : alone, {check.tensor})));
    fault.is_rewrite = cure && !cure->cured.empty();
    if (fault.is_rewrite) {
      const auto trial_on = [&](const Spec& spec) { return on(spec, observe); };
      if (has_switch_) fault.passes = guilty_passes(spec_, side_.passes, trial_on, experiment);
      // Exposing tensors and running nodes alone also change which memory is reused.
      const auto is_cured_unoptimised = [&] {
        const std::optional<Experiment::Cure> without = experiment.cured_by(trial_on(without_passes(spec_, {})));
        return without && !without->cured.empty();
      };
      const bool is_optimisers = has_switch_ && (!fault.passes.empty() || is_cured_unoptimised());
      fault.tried = {is_optimisers ? Result::right_unoptimised
                     : is_hidden   ? Result::right_exposed
                                   : Result::right_alone};
      if (!is_optimisers && is_hidden) return;
    } else if (is_hidden || !cure || cure->uncured.empty()) {
      fault.tried = {Result::unsettled};
      return;
    } else if (has_switch_) {
      fault.tried = {Result::wrong_unoptimised};
    }
    if (has_switch_ || !is_hidden) split_off_unlike(fault, has_switch_ ? without_passes(spec_, fault.passes) : spec_);
  }

 private:
  bool exposing_changes_outputs() const {
    return std::ranges::any_of(side_.outputs, [&](const auto& output) {
      return side_.tensors.contains(output.first) && !identical(load(side_.tensors, output.first), output.second);
    });
  }

  /// If so, its check says that. It is held against the inputs that were recorded, so that the test is as strict.
  bool is_right_unexposed(const Check& wrong) {
    Names inputs = replayed_.replayer.leaves_of(wrong.nodes);
    std::erase_if(inputs, [&](const std::string& name) { return truth_.edges.is_output(name); });
    Probe probe = all_exposed(window_of(wrong));
    probe.exposed = without(probe.exposed, inputs);
    const std::optional<TensorMap> results = try_run(probe);
    if (!results || !results->contains(wrong.tensor)) return false;
    Recording recording = side_.tensors;
    recording[wrong.tensor] = entry_of(wrong.tensor, results->at(wrong.tensor));
    Check check = replayed_.replayer.with(recording).check(wrong.tensor);
    if (check.outcome != Check::Outcome::healthy) return false;
    check.is_spoiled_by_exposing = true;
    *std::ranges::find(replayed_.checks, wrong.tensor, &Check::tensor) = std::move(check);
    return true;
  }

  Probe all_exposed(const NodeList& nodes, const Names& unrecorded = {}) const {
    const NameSet also(unrecorded.begin(), unrecorded.end());
    Probe probe{nodes, outputs_of(truth_.model.graph, nodes)};
    std::erase_if(probe.exposed,
                  [&](const std::string& name) { return !side_.tensors.contains(name) && !also.contains(name); });
    return probe;
  }

  const NodeList& window_of(const Check& check) const {
    return *std::ranges::lower_bound(side_.windows, check.nodes.back(), {},
                                     [](const NodeList& window) { return window.back(); });
  }

  TensorMap run(Session& session, const Probe& probe) const {
    return session.infer(load_probe(session, truth_, side_.tensors, probe));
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
    Recording recording = outside_of(truth_, side_.tensors, probe);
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

  /// A step may be excused as the end of a longer fusion, which stops at quantized tensors. Where those of the groups
  /// before are hidden too, it would reach back through their kernels, whose rounding covers any requantizing.
  Check check_group(const Replayer& replayer, const std::string& tensor, const Names& inside) const {
    Check check = replayer.check(tensor);
    if (!check.is_fused || !std::ranges::all_of(inside, std::bind_front(is_between_kernels, std::cref(truth_))))
      return check;
    Recording recording = replayer.recording();
    recording.insert(side_.tensors.begin(), side_.tensors.end());
    for (const std::string& name : inside) recording.erase(name);
    return replayer.with(recording).check(tensor);
  }

  /// Replays the groups that end after `hidden` tensors. Gives the hidden tensors of those that are wrong.
  Names add_wrong_groups(const NodeList& window, const Names& hidden, bool must_join = false,
                         const Names& unrecorded = {}) {
    if (hidden.empty()) return {};
    const auto probe = std::make_shared<Probe>(Probe{window, without(all_exposed(window, unrecorded).exposed, hidden)});
    const std::optional<TensorMap> results = try_run(*probe);
    if (!results) return {};
    // Exposing further floats may change the kernels by itself, and then hiding the others is not the cause.
    const TensorMap control =
        unrecorded.empty() ? TensorMap{} : try_run(all_exposed(window, unrecorded)).value_or(TensorMap{});
    Replayer replayer = replayer_of(*probe, *results);
    const NameSet is_hidden(hidden.begin(), hidden.end());
    Names guilty;
    for (const auto& tensor : probe->exposed) {
      Names inside = outputs_of(truth_.model.graph, replayer.scenario(tensor).nodes);
      std::erase_if(inside, [&](const std::string& name) { return !is_hidden.contains(name); });
      if (inside.empty() || !results->contains(tensor)) continue;
      if (control.contains(tensor) && identical(control.at(tensor), results->at(tensor))) continue;
      const Check check = check_group(replayer, tensor, inside);
      if (check.outcome != Check::Outcome::wrong) continue;
      // The probe's other results need not stay in memory.
      Recording own{{tensor, replayed_.spill.keep(tensor, results->at(tensor))}};
      for (const std::string& leaf : replayer.leaves_of(check.nodes))
        own[leaf] = results->contains(leaf) ? replayed_.spill.keep(leaf, results->at(leaf)) : side_.tensors.at(leaf);
      if (!faults_.add_hidden(check, replayer.with(own), inside, must_join)) continue;
      found_in_[tensor] = probe;
      guilty.insert(guilty.end(), inside.begin(), inside.end());
    }
    found_.insert(guilty.begin(), guilty.end());
    return guilty;
  }

  /// The recorded tensors that are read only inside these nodes, and are not yet known to hide a fault.
  Names inner_tensors(const NodeList& nodes) const {
    Names names = all_exposed(nodes).exposed;
    std::erase_if(names, [&](const std::string& name) {
      const NodeList& readers = truth_.edges.consumers(name);
      const auto is_inside = [&](std::size_t reader) { return std::ranges::binary_search(nodes, reader); };
      return truth_.edges.is_output(name) || readers.empty() || found_.contains(name) ||
             (!std::ranges::all_of(readers, is_inside) && !truth_.edges.is_constant(name));
    });
    return names;
  }

  /// Replays every group that the test joins, whole, if it has a node among these.
  void check_groups(const NodeList& nodes, const NameTest& joins, bool must_join, const Names& unrecorded = {}) {
    NodeList whole = with_whole_groups(truth_, nodes, joins);
    Names hidden = inner_tensors(whole);
    std::erase_if(hidden, std::not_fn(joins));
    // The float that a group starts from may be made in an earlier window.
    for (const std::string& name : unrecorded) {
      const std::optional<std::size_t> maker = truth_.edges.producer(name);
      const auto is_inside = [&](std::size_t position) { return std::ranges::binary_search(whole, position); };
      if (maker && !is_inside(*maker) && std::ranges::any_of(truth_.edges.consumers(name), is_inside))
        whole.insert(std::ranges::lower_bound(whole, *maker), *maker);
    }
    add_wrong_groups(whole, hidden, must_join, unrecorded);
  }

  /// Integer kernels may each be a step off, which drowns a real fault in the outputs. So every group from a
  /// dequantizer to a quantizer is left to fuse at once, and replayed by itself. Then so is all that lies between them.
  void check_quantized_groups(const NodeList& window) {
    check_groups(window, std::bind_front(is_inside_integer_kernel, std::cref(truth_)), false);
    // Only the floats at their edges show what happens to pairs in a row to less than a step. But those break the
    // kernels around them, so no others are exposed.
    const NameSet chained = inside_chained_pairs(truth_);
    if (chained.empty()) return;
    const NameTest joins = [&](const std::string& name) { return chained.contains(name); };
    Names edges;
    for (const std::string& name : chained) {
      edges.push_back(truth_.node(truth_.edges.producer(name).value()).inputs[0]);
      std::ranges::copy(outputs_of(truth_.model.graph, truth_.edges.consumers(name)), std::back_inserter(edges));
    }
    check_groups(window, joins, false, without(edges, {chained.begin(), chained.end()}));
  }

  /// The same fusion is likely wherever a tensor lies between the same operators as a guilty one.
  void check_placed_alike(const NodeList& nodes, const Names& guilty) {
    if (!guilty.empty()) check_groups(nodes, placed_like(truth_, guilty), true);
  }

  bool deviates(const Probe& probe, RunComparison& deviation, const Names& compared) {
    const std::optional<TensorMap> results = try_run(probe);
    return results && std::ranges::any_of(compared, [&](const std::string& name) {
             return side_.tensors.contains(name) &&
                    !deviation.first({{name, load(side_.tensors, name)}}, *results).empty();
           });
  }

  RunComparison comparison_for(const Probe& probe) const {
    return {truth_, outside_of(truth_, side_.tensors, probe), replayed_.replayer.arithmetic().device};
  }

  /// A window's edge exposes tensors too. With few exposed, the whole model fits in memory as it did untouched.
  void search_across_windows() {
    NameSet tried;
    for (int search = 0; search < kMostHiddenSearches; ++search) {
      tried.insert(found_.begin(), found_.end());
      const auto shows = [&](const Probe& probe) {
        RunComparison deviation = comparison_for(probe);
        return deviates(probe, deviation, probe.exposed);
      };
      const std::optional<Witness> witness = narrow_down(truth_, shows, {true, tried});
      const Names hidden = witness ? without(inner_tensors(witness->blamed), witness->probe.exposed) : Names{};
      if (!witness || hidden.empty()) return;
      tried.insert(hidden.begin(), hidden.end());
      const Names guilty = add_wrong_groups(witness->blamed, hidden);
      for (const NodeList& window : side_.windows) check_placed_alike(window, guilty);
    }
  }

  /// Finds the fewest tensors that must stay hidden for the window's results to change, again and again.
  void bisect(const NodeList& window) {
    const Probe all = all_exposed(window);
    Names candidates = inner_tensors(window);
    const Names ends = without(all.exposed, candidates);
    RunComparison deviation = comparison_for(all);
    const auto shows = [&](const Names& hidden) {
      return deviates({window, without(all.exposed, hidden)}, deviation, ends);
    };
    for (int search = 0; search < kMostHiddenSearches && !candidates.empty() && shows(candidates); ++search) {
      const Names hidden = minimal_subset(candidates, shows);
      check_placed_alike(window, add_wrong_groups(window, hidden));
      candidates = without(candidates, hidden);
      std::erase_if(candidates, [&](const std::string& name) { return found_.contains(name); });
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
  /// The tensors that hide the faults found so far.
  NameSet found_;
  /// The probe that showed each hidden step.
  std::map<std::string, std::shared_ptr<const Probe>> found_in_;
};

}  // namespace

void find_rewrites(ReplayedSide& replayed, Faults& faults) {
  if (!replayed.side.is_vendor_runtime()) return;
  RewriteSearch search(replayed, faults);
  search.seek_hidden();
  // The list grows as faults are split.
  for (std::size_t i = 0; i < std::min(faults.list().size(), kMostFaultsTried); ++i) {
    search.review(faults.list()[i]);
    search.drop_what_exposing_spoiled(faults.list()[i]);
  }
  std::erase_if(faults.list(), [](const Fault& fault) { return fault.steps.empty(); });
}

}  // namespace whydiff
