#include "judge/live_side.h"

#include <algorithm>

#include "causes/permitted.h"
#include "core/error.h"
#include "core/progress.h"
#include "findings/facts/judge.h"
#include "findings/verdict.h"
#include "ir/origin.h"
#include "metrics/alike.h"
#include "replay/run_comparison.h"
#include "runtime/built_in_session.h"
#include "runtime/runnable.h"
#include "trace/capture.h"

namespace whydiff {
namespace {

/// Further runs of the untouched model. A race that shows more rarely needs many requests to be found.
constexpr int kRepeats = 2;

}  // namespace

LiveSide::LiveSide(WrongSide which, const Spec& spec, const Model& model, const Options& options)
    : side{which, {spec.text}, spec}, model_(model), options_(options), spec_(spec) {
  require_runnable(model, spec);
  session_ = open_session(spec, options.timeout);
  side.identity = session_->identity();
}

TensorMap LiveSide::infer(const TensorMap& inputs) {
  report_progress("running on " + spec_.text);
  if (!loaded_) session_->load(model_);
  loaded_ = true;
  side.identity = session_->identity();
  side.passes = session_->passes();
  TensorMap outputs = session_->infer(inputs);
  // A runtime may leave a device that fails.
  side.identity = session_->identity();
  return outputs;
}

void LiveSide::state_precision(DType type) {
  Identity& identity = side.identity;
  if (identity.asked_precision && identity.precision && identity.precision != identity.asked_precision) return;
  identity.precision = type;
  identity.asked_precision.reset();
}

void LiveSide::run_untouched(const TensorMap& inputs) {
  if (spec_.is_built_in()) return;
  side.outputs = infer(inputs);
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    TensorMap again = infer(inputs);
    std::erase_if(again, [&](const auto& output) {
      return !side.outputs.contains(output.first) || identical(output.second, side.outputs.at(output.first));
    });
    if (!again.empty()) repeats_.push_back(std::move(again));
  }
  // A large model's session should not be in memory beside the next step's.
  close();
}

void LiveSide::expose(Truth& truth, const TensorMap& inputs, Spill& spill, Facts& notes) {
  for (const auto& [name, tensor] : inputs) side.tensors[name] = entry_of(name, tensor);
  if (!session_) session_ = open_session(spec_, options_.timeout);
  if (!spec_.is_built_in()) {
    const auto bytes_of = [&](const std::string& name) -> std::int64_t {
      const auto facts = truth.facts.find(name);
      return facts == truth.facts.end() ? 0 : element_count(facts->second.shape) * size_of(facts->second.type);
    };
    side.windows = windows_of(model_, bytes_of, options_.memory);
    // Exposing a weight that the runtime fuses into its product would make it run other arithmetic.
    NameSet left_out = fused_weights(truth, default_accuracy_level(side).value_or(0));
    left_out.insert(truth.sequences.begin(), truth.sequences.end());
    const Names refused = capture(*session_, model_, side.windows, left_out, spill, side.tensors);
    if (spec_.runtime == RuntimeKind::python && keep_to_outputs(notes)) return;
    if (!refused.empty()) notes.emplace_back(JudgeFact{judge_facts::NotExposed{spec_.text, refused}});
    return;
  }
  // If exact could not run the model, running it again gives the message.
  if (side.is_exact() && truth.failures.empty()) {
    for (const std::string& name : activations_of(model_.graph)) {
      if (truth.tensors.contains(name)) side.tensors[name] = truth.tensors.at(name);
    }
  } else {
    session_->load(model_, {activations_of(model_.graph)});
    session_->run(inputs, [&](const std::string& name, const Tensor& tensor) {
      side.tensors.emplace(name, spill.keep(name, tensor));
    });
    add_assumptions(*session_, notes);
  }
  for (const ValueInfo& output : model_.graph.outputs) {
    const Recording& source = side.tensors.contains(output.name) ? side.tensors : truth.tensors;
    if (source.contains(output.name)) side.outputs[output.name] = load(source, output.name);
  }
}

bool LiveSide::keep_to_outputs(Facts& notes) {
  const Edges edges(model_.graph);
  Names inner = computed_tensors(model_.graph);
  std::erase_if(inner, [&](const std::string& name) { return edges.is_output(name); });
  const bool shows_none = !inner.empty() && std::ranges::none_of(inner, [&](const std::string& name) {
    return side.tensors.contains(name);
  });
  for (const auto& [name, tensor] : side.outputs) {
    if (shows_none || !side.tensors.contains(name)) side.tensors[name] = entry_of(name, tensor);
  }
  if (!shows_none) return false;
  // Experiments on edited models would show nothing, so it is judged as a dump is.
  side.spec.reset();
  side.windows.clear();
  notes.emplace_back(JudgeFact{judge_facts::OnlyOutputs{spec_.text}});
  return true;
}

std::optional<Finding> LiveSide::check_steadiness(Truth& truth, Spill& spill) {
  const DeviceModel device{number_of(side.identity.precision.value_or(DType::f32))};
  RunComparison deviation(truth, inputs_in(side.tensors, model_.graph), device);
  const auto unsteady = std::ranges::find_if(
      repeats_, [&](const TensorMap& again) { return !deviation.first(side.outputs, again).empty(); });
  if (unsteady == repeats_.end()) return std::nullopt;
  const std::string output = deviation.first(side.outputs, *unsteady);
  side.unsteady.push_back(output);
  judge_facts::Unsteady fact{side.which, output, measure_alike(side.outputs.at(output), unsteady->at(output))};
  if (side.which == WrongSide::reference) return unmeasured_finding(Gap::reference, output, JudgeFact{fact});
  Finding finding{.cause = Cause::nondeterministic, .tensor = output, .wrong_side = WrongSide::target};

  // The place is the first tensor that changes by more than its own rounding between two exposed runs.
  Recording again = inputs_in(side.tensors, model_.graph);
  capture(*session_, model_, side.windows, truth.sequences, spill, again);
  RunComparison local(truth, side.tensors, device);
  for (const std::string& name : computed_tensors(model_.graph)) {
    if (!again.contains(name) || !side.tensors.contains(name)) continue;
    if (local.first({{name, load(side.tensors, name)}}, {{name, load(again, name)}}).empty()) continue;
    finding.tensor = name;
    finding.nodes = {shown_name(truth.node(truth.edges.producer(name).value()))};
    fact.is_located = true;
    break;
  }
  finding.facts = {JudgeFact{fact}};
  return finding;
}

Finding failure_finding(const WorkerFailure& failure, const std::string& spec, WrongSide side) {
  return {.cause = failure.cause,
          .wrong_side = side,
          .facts = {JudgeFact{judge_facts::WorkerFailed{spec, failure.cause, failure.what(), failure.log}}}};
}

void choose_outputs(const Names& typed, const Graph& graph, Side& side) {
  if (typed.empty()) return;
  TensorMap chosen;
  for (std::string name : typed) {
    const auto node = std::ranges::find(graph.nodes, name, &Node::name);
    if (!side.tensors.contains(name) && node != graph.nodes.end() && !node->outputs.empty()) name = node->outputs[0];
    const auto dumped = std::ranges::find(side.tensors, name, [](const auto& entry) { return entry.second.name; });
    if (!side.tensors.contains(name) && dumped != side.tensors.end()) name = dumped->first;
    if (side.tensors.contains(name)) {
      chosen[name] = side.outputs.contains(name) ? side.outputs.at(name) : load(side.tensors, name);
    } else if (side.which == WrongSide::target) {
      throw Error("--output-nodes names \"{}\", which the target does not have. `whydiff inspect` lists the names.",
                  name);
    }
  }
  side.outputs = std::move(chosen);
}

}  // namespace whydiff
