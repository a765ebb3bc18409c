#include "commands/compare/dumped_flow.h"

#include <algorithm>
#include <cmath>

#include "findings/facts/flow.h"
#include "findings/verdict.h"
#include "ir/onnx/draw_laws.h"
#include "ir/onnx/seeding.h"
#include "ir/origin.h"
#include "judge/own_draws.h"
#include "judge/scopes.h"
#include "metrics/alike.h"
#include "replay/run_comparison.h"

namespace whydiff {
namespace {

/// An error that f32 rounding can come to asks for no other course.
constexpr double kLeastTellingError = 1e-5;
/// Another course explains a result if it leaves less than this share of the error.
constexpr double kErrorLeft = 0.1;
/// Each costs a run of its step on exact.
constexpr int kMostDetours = 16;

/// What a wrong If or Loop is likely to do: take the other branch, be one off, or stop at the start.
std::set<std::int64_t> other_counts(const Turn& turn) {
  if (!turn.is_loop) return {turn.count == 0 ? 1 : 0};
  std::set<std::int64_t> counts{0, 1, turn.count - 1, turn.count + 1};
  counts.erase(turn.count);
  return counts;
}

/// The recording with the types and shapes that the model gives its tensors.
Recording as_declared(const Recording& recording, const Truth& truth) {
  Recording result = inputs_in(truth.tensors, truth.model.graph);
  for (const auto& [name, entry] : recording) {
    if (!truth.facts.contains(name)) continue;
    (result[name] = entry).open = [&truth, &recording, name] {
      const exact::Value value = truth.lookup_in(recording)(name).value();
      return reader_of(converted(value.tensor, value.type));
    };
  }
  return result;
}

/// Looks for a branch or a number of iterations that explains one run's wrong tensors.
class DetourSearch {
 public:
  DetourSearch(const Truth& truth, const Recording& recorded, const CourseSources& sources,
               const FlatteningRules& rules)
      : truth_(truth), recorded_(recorded), sources_(sources), rules_(rules) {}

  /// Gives the turn that is due, and the count that was taken instead.
  std::optional<std::pair<Turn, std::int64_t>> find(const Flattening& flat) {
    for (const Turn& turn : flat.turns) {
      const std::string goal = first_wrong_after(turn.place.front().node);
      if (goal.empty() || tried_ >= kMostDetours) continue;
      if (!errors_.contains(goal)) errors_[goal] = error_in(flat.model, goal);
      if (errors_.at(goal) <= kLeastTellingError) continue;
      for (const std::int64_t count : other_counts(turn)) {
        ++tried_;
        FlatteningRules rules = rules_;
        rules.detour = Turn{turn.place, turn.is_loop, count};
        if (error_in(follow_course(truth_.model, sources_, rules).model, goal) < kErrorLeft * errors_.at(goal))
          return std::pair(turn, count);
      }
    }
    return std::nullopt;
  }

 private:
  /// Of the recorded tensors whose steps hold this node of the main graph.
  std::string first_wrong_after(const std::string& name) {
    if (goals_.contains(name)) return goals_.at(name);
    const std::vector<Node>& nodes = truth_.model.graph.nodes;
    std::set<std::size_t> pending{
        static_cast<std::size_t>(std::ranges::find(nodes, name, &Node::name) - nodes.begin())};
    while (!pending.empty()) {
      for (const std::string& tensor : nodes.at(pending.extract(pending.begin()).value()).outputs) {
        if (!recorded_.contains(tensor)) {
          pending.insert(truth_.edges.consumers(tensor).begin(), truth_.edges.consumers(tensor).end());
        } else if (level_between(load(truth_.tensors, tensor), load(recorded_, tensor)) > kLeastTellingError) {
          return goals_[name] = tensor;
        }
      }
    }
    return goals_[name] = "";
  }

  double error_in(const Model& model, const std::string& goal) const {
    const std::optional<Tensor> due = computed_from(recorded_, model, goal, sources_.timeout);
    return due ? level_between(*due, load(recorded_, goal)) : HUGE_VAL;
  }

  const Truth& truth_;
  const Recording& recorded_;
  const CourseSources& sources_;
  const FlatteningRules& rules_;
  std::map<std::string, std::string> goals_;
  std::map<std::string, double> errors_;
  int tried_ = 0;
};

}  // namespace

Model opened_for(const Truth& truth, const std::vector<DumpedRun>& runs, const Options& options, Facts& notes) {
  const Model& model = truth.model;
  const auto is_known = [&](const ValueInfo& input) { return truth.tensors.contains(input.name); };
  if (!has_control_flow(model) || !std::ranges::all_of(model.graph.inputs, is_known)) return model;
  Recording true_inputs = inputs_in(truth.tensors, model.graph);
  CourseSources sources{{std::move(true_inputs)}, options.memory, options.timeout};
  for (const DumpedRun& run : runs) sources.recordings.push_back(as_declared(run.tensors, truth));

  FlatteningRules rules;
  Flattening flat = follow_course(model, sources);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    DetourSearch search(truth, sources.recordings[i + 1], sources, rules);
    while (const auto detour = search.find(flat)) {
      const auto& [turn, taken] = *detour;
      notes.emplace_back(
          FlowFact{flow_facts::OtherCourse{runs[i].which, turn.place.back().node, turn.is_loop, taken, turn.count}});
      rules.whole.push_back(turn.place);
      flat = follow_course(model, sources, rules);
    }
  }
  note_cut_loops(flat, notes);
  return flat.model;
}

Recording draws_in(const Recording& recording, const Truth& truth) {
  Recording draws;
  const auto is_seen = [&](const std::string& name) {
    return recording.contains(name) || truth.edges.is_constant(name) || !truth.edges.producer(name);
  };
  for (const std::size_t position : truth.random_nodes) {
    const Node& node = truth.node(position);
    Names results = node.outputs;
    std::erase_if(results, [&](const std::string& name) {
      return !truth.edges.is_output(name) && truth.edges.consumers(name).empty();
    });
    if (!has_known_law(node) ||
        !std::ranges::all_of(results, [&](const std::string& name) { return recording.contains(name); }) ||
        (!draws_blindly(node) && !std::ranges::all_of(node.reads(), is_seen))) {
      continue;
    }
    for (const std::string& name : results) draws[name] = recording.at(name);
  }
  return draws;
}

void check_draws(const DumpedRun& run, bool is_coarse, const Truth& truth, std::vector<Finding>& findings) {
  const Recording draws = draws_in(run.tensors, truth);
  const auto is_drawn = [&](const std::string& name) { return draws.contains(name); };
  for (const std::size_t position : truth.random_nodes) {
    const Node& node = truth.node(position);
    const auto result = std::ranges::find_if(node.outputs, is_drawn);
    if (result == node.outputs.end()) continue;
    const DrawnTensors tensors = [&](const std::string& name) -> std::optional<Tensor> {
      if (run.tensors.contains(name)) return load(run.tensors, name);
      if (truth.edges.producer(name) == position) return std::nullopt;
      if (truth.tensors.contains(name)) return load(truth.tensors, name);
      const auto& weights = truth.model.graph.initializers;
      return weights.contains(name) ? std::optional(weights.at(name)) : std::nullopt;
    };
    const std::optional<DrawFlaw> flaw = flaw_in_draws(node, tensors, is_coarse);
    if (!flaw) continue;
    const FlowFact fact{flow_facts::ImpossibleDraws{run.which, shown_type(node), *flaw}};
    Finding finding{.cause = *flaw == DrawFlaw::not_finite ? Cause::non_finite : Cause::wrong_operator,
                    .tensor = *result,
                    .wrong_side = run.which,
                    .facts = {fact}};
    // Clipping to a quantized range would look the same.
    if (is_coarse) finding = unmeasured_finding(Gap::replay, *result, fact);
    finding.nodes = {shown_name(node)};
    findings.push_back(std::move(finding));
  }
}

void settle_draws(const Recording& draws, const Recording& reference, Truth& truth, Facts& notes) {
  flow_facts::RecordedDraws fact;
  NodeList unsettled;
  for (const std::size_t position : truth.random_nodes) {
    const Names& results = truth.node(position).outputs;
    // Draws of another size than the node's inputs call for were not taken.
    const auto was_taken = [&](const std::string& name) {
      return draws.contains(name) && truth.tensors.contains(name) &&
             level_between(load(truth.tensors, name), load(draws, name)) == 0;
    };
    if (std::ranges::any_of(results, was_taken)) {
      fact.nodes.push_back(shown_name(truth.node(position)));
    } else {
      unsettled.push_back(position);
    }
  }
  if (fact.nodes.empty()) return;
  truth.random_tensors = truth.edges.tensors_after(unsettled);
  fact.reference_has_others = !after_other_draws(truth, reference).empty();
  notes.emplace_back(FlowFact{std::move(fact)});
}

}  // namespace whydiff
