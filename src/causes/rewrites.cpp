#include "causes/rewrites.h"

#include <algorithm>

#include "causes/faults.h"
#include "causes/passes.h"
#include "causes/search.h"
#include "core/error.h"
#include "core/progress.h"
#include "ir/operators.h"
#include "replay/deviation.h"
#include "trace/capture.h"

namespace whydiff {
namespace {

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
  RewriteSearch(Examination& examination, std::vector<Finding>& findings)
      : examination_(examination),
        truth_(examination.truth),
        side_(examination.side),
        spec_(side_.spec.value()),
        findings_(findings) {}

  /// A visible fault is the optimiser's if it goes when that is off, or when the operator runs alone.
  void review_visible() {
    for (std::size_t i = 0; i < std::min(findings_.size(), thresholds::kMostConfirmed); ++i) {
      Finding& finding = findings_[i];
      const Check& check = *std::ranges::find(examination_.checks, finding.tensor, &Check::tensor);
      const Probe alone{check.nodes, {check.tensor}};
      const bool has_switch = spec_.runtime == RuntimeKind::onnxruntime;
      if (!is_cured(examination_, has_switch ? spec_.with("opt=none") : spec_, cure_of(alone, check.tensor))) {
        if (has_switch) finding.details.emplace_back("It is also wrong with all optimisations off.");
        continue;
      }
      const auto window = std::ranges::find_if(
          side_.windows, [&](const NodeList& nodes) { return std::ranges::binary_search(nodes, check.nodes.back()); });
      blame_optimiser({*window, recorded_in(*window)}, check, finding);
    }
  }

  void seek_hidden() {
    const Graph& graph = truth_.model.graph;
    TensorMap exposed_outputs;
    for (const auto& [name, tensor] : side_.outputs) {
      if (side_.tensors.contains(name)) exposed_outputs[name] = load(side_.tensors, name);
    }
    Deviation deviation(truth_, inputs_in(side_.tensors, graph), examination_.replayer.precision());
    const bool has_lead = !deviation.first(exposed_outputs, side_.outputs).empty();
    const bool unchanged = std::ranges::all_of(
        exposed_outputs, [&](const auto& output) { return identical(output.second, side_.outputs.at(output.first)); });
    for (const NodeList& window : side_.windows) {
      Names kept;
      if (!unchanged) kept = check_quantized_groups(window);
      if (has_lead) bisect(window, kept);
    }
  }

 private:
  Names recorded_in(const NodeList& nodes) const {
    Names names = outputs_of(truth_.model.graph, nodes);
    std::erase_if(names, [&](const std::string& name) { return !side_.tensors.contains(name); });
    return names;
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
      if (!session_) session_ = open_session(spec_, examination_.options.timeout);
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
    return examination_.replayer.with(recording);
  }

  Cure cure_of(const Probe& probe, const std::string& tensor) const {
    return [this, probe, tensor](Session& session) {
      return replayer_of(probe, run(session, probe)).check(tensor).outcome == Check::Outcome::healthy;
    };
  }

  void blame_optimiser(const Probe& probe, const Check& check, Finding& finding) {
    finding.cause = Cause::graph_rewrite;
    finding.advice = fmt::format(
        "Make a tensor inside or just before this group an output of the model, so that it is not fused, and report "
        "the fault to {}.",
        side_.identity.runtime);
    if (spec_.runtime != RuntimeKind::onnxruntime) {
      finding.details.emplace_back(
          finding.nodes.size() > 1 ? "Tried: with the tensors between them exposed, each of these operators is right."
                                   : "Tried: run alone on the same inputs, it is right.");
      return;
    }
    // The group alone is much quicker to load, if it still shows the fault.
    const Cure alone = cure_of({check.nodes, {check.tensor}}, check.tensor);
    finding.passes =
        guilty_passes(examination_, {}, is_cured(examination_, spec_, alone) ? cure_of(probe, check.tensor) : alone);
  }

  /// Replays the groups that end after `hidden` tensors. Gives the hidden tensors of those that are wrong.
  Names report_wrong_groups(const Probe& probe, const Names& hidden) {
    const std::optional<TensorMap> results = try_run(probe);
    if (!results) return {};
    Replayer replayer = replayer_of(probe, *results);
    const NameSet is_hidden(hidden.begin(), hidden.end());
    Names guilty;
    for (const std::string& tensor : probe.exposed) {
      const NodeList nodes = replayer.scenario(tensor).nodes;
      Names inside = outputs_of(truth_.model.graph, nodes);
      std::erase_if(inside, [&](const std::string& name) { return !is_hidden.contains(name); });
      // A group around a fault that is already known only shows that again.
      const Names names = truth_.node_names(nodes);
      const auto is_known = [&](const Finding& finding) {
        return std::ranges::find_first_of(names, finding.nodes) != names.end();
      };
      if (inside.empty() || !results->contains(tensor) || std::ranges::any_of(findings_, is_known)) continue;
      const Check check = replayer.check(tensor);
      if (check.outcome != Check::Outcome::wrong) continue;
      const bool in_depth = findings_.size() < thresholds::kMostConfirmed;
      Finding finding = describe_fault(examination_, replayer, check, in_depth);
      finding.summary =
          "Each of these operators is right alone, but the optimiser breaks them together. " + finding.summary;
      finding.evidence.push_back({"hidden_by_exposing", inside});
      finding.cause = Cause::graph_rewrite;
      if (in_depth) blame_optimiser(probe, check, finding);
      findings_.push_back(std::move(finding));
      guilty.insert(guilty.end(), inside.begin(), inside.end());
    }
    return guilty;
  }

  /// The tensors of a window that are read outside it.
  Names results_of(const NodeList& window) const {
    Names names = recorded_in(window);
    std::erase_if(names, [&](const std::string& name) {
      const NodeList& readers = truth_.edges.consumers(name);
      return !truth_.edges.is_output(name) && !readers.empty() &&
             (readers.back() <= window.back() || truth_.edges.is_constant(name));
    });
    return names;
  }

  /// Integer kernels may each be a step off, which drowns a real fault in the outputs. So every group from
  /// DequantizeLinear to QuantizeLinear is left to fuse at once, and replayed by itself.
  Names check_quantized_groups(const NodeList& window) {
    const Names results = results_of(window);
    Names hidden;
    for (const std::string& name : without(recorded_in(window), results)) {
      const auto quantizes = [&](std::size_t position) { return is_op(truth_.node(position), {"QuantizeLinear"}); };
      if (is_op(truth_.node(truth_.edges.producer(name).value()), {"DequantizeLinear"}) ||
          std::ranges::any_of(truth_.edges.consumers(name), quantizes)) {
        hidden.push_back(name);
      }
    }
    return hidden.empty() ? Names{} : report_wrong_groups({window, without(recorded_in(window), hidden)}, hidden);
  }

  /// Finds the fewest tensors that must stay hidden for the window's results to change, again and again.
  void bisect(const NodeList& window, const Names& already_found) {
    const Names all = recorded_in(window);
    TensorMap baseline;
    for (const std::string& name : results_of(window)) baseline[name] = load(side_.tensors, name);
    Recording start = side_.tensors;
    for (const std::string& name : all) start.erase(name);
    Deviation deviation(truth_, start, examination_.replayer.precision());
    const auto deviates = [&](const Names& hidden) {
      const std::optional<TensorMap> results = try_run({window, without(all, hidden)});
      return results && !deviation.first(baseline, *results).empty();
    };
    Names candidates = without(without(all, results_of(window)), already_found);
    for (int search = 0; search < thresholds::kMostHiddenSearches && !candidates.empty() && deviates(candidates);
         ++search) {
      const Names hidden = minimal_subset(candidates, deviates);
      report_wrong_groups({window, without(all, hidden)}, hidden);
      candidates = without(candidates, hidden);
    }
  }

  Examination& examination_;
  Truth& truth_;
  const Side& side_;
  const Spec& spec_;
  std::vector<Finding>& findings_;
  std::unique_ptr<Session> session_;
};

}  // namespace

void find_rewrites(Examination& examination, std::vector<Finding>& findings) {
  if (!examination.side.is_vendor_runtime() || examination.truth.model.format != ModelFormat::onnx) return;
  RewriteSearch search(examination, findings);
  search.review_visible();
  search.seek_hidden();
  add_workaround(examination, findings);
}

}  // namespace whydiff
