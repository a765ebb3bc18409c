#include "judge/live_side.h"

#include <algorithm>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "findings/facts/judge.h"
#include "judge/clearing.h"
#include "runtime/built_in_session.h"
#include "runtime/runnable.h"
#include "trace/quantized_groups.h"
#include "trace/windows.h"

namespace whydiff {
namespace {

/// Further runs of the untouched model. A race that shows more rarely needs many requests to be found.
constexpr int kRepeats = 2;
/// An activation's true values, in f64, are in memory with it.
constexpr std::int64_t kCopiesBesideTruth = 3;

/// The name itself if no node has it.
std::string result_of_node(const Graph& graph, const std::string& name) {
  const auto node = std::ranges::find(graph.nodes, name, &Node::name);
  return node == graph.nodes.end() || node->outputs.empty() ? name : node->outputs[0];
}

}  // namespace

LiveSide::LiveSide(WrongSide which, const Spec& spec, const Model& model, const Options& options)
    : side{which, {spec.text}, spec}, model_(model), options_(options), spec_(spec) {
  require_runnable(model, spec);
  session_ = open_session(spec, options.timeout);
  side.identity = session_->identity();
}

TensorMap LiveSide::infer(const TensorMap& inputs) {
  // What a session keeps is most likely from its first call or its last.
  if (calls_.earlier_inputs.size() > 1) calls_.earlier_inputs.pop_back();
  calls_.earlier_inputs.push_back(inputs);
  return call(inputs);
}

TensorMap LiveSide::call(const TensorMap& inputs) {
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
  if (loaded_) {
    calls_.after_those = call(inputs);
    close();
    session_ = open_session(spec_, options_.timeout);
    loaded_ = false;
  }
  side.outputs = call(inputs);
  calls_.in_turn = {side.outputs};
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    TensorMap& again = calls_.in_turn.emplace_back(call(inputs));
    // Equal results share their memory.
    for (auto& [name, tensor] : again) {
      if (side.outputs.contains(name) && identical(tensor, side.outputs.at(name))) tensor = side.outputs.at(name);
    }
  }
  // A large model's session should not be in memory beside the next step's.
  close();
}

NameSet LiveSide::tensors_left_out() const {
  NameSet left_out = inside_quantized_groups(model_);
  for (const std::string& typed : options_.output_nodes) {
    left_out.erase(typed);
    left_out.erase(result_of_node(model_.graph, typed));
  }
  return left_out;
}

std::optional<Captured> LiveSide::expose_windows(Truth& truth, Spill& spill) {
  const std::size_t node_count = model_.graph.nodes.size();
  const bool is_in_step = truth.nodes_done() < node_count;
  const auto bytes_of = [&](const std::string& name) -> std::int64_t {
    const auto facts = truth.facts.find(name);
    if (facts == truth.facts.end()) return 0;
    return kCopiesBesideTruth * element_count(facts->second.shape) * size_of(facts->second.type);
  };
  NameSet left_out = tensors_left_out();
  WindowCutter cutter(model_.graph, bytes_of, left_out, options_.memory);
  const auto complete = [&](std::size_t window) {
    while (!cutter.is_done() && cutter.windows().size() <= window + 1) {
      if (truth.nodes_done() == cutter.next_node()) truth.advance();
      for (const std::string& name : truth.node(cutter.next_node()).outputs) {
        if (truth.sequences.contains(name)) left_out.insert(name);
      }
      cutter.add_node();
    }
  };
  Capture capture(*session_, {model_, known_facts_, known_left_out_, side.identity.placement}, spill, side.tensors);
  Clearing clearing(truth, side, options_, spill, [this, inputs = side.tensors, &spill](std::size_t windows) {
    return expose_again(inputs, windows, spill);
  });
  complete(0);
  for (std::size_t window = 0; window < cutter.windows().size(); ++window) {
    if (is_in_step && !truth.failures.empty()) return std::nullopt;
    const NodeList& nodes = side.windows.emplace_back(cutter.windows()[window]);
    report_progress("exposing every tensor on " + spec_.text, nodes.empty() ? 0 : nodes.front(), node_count);
    known_facts_.insert(truth.facts.begin(), truth.facts.end());
    known_left_out_ = left_out;
    alongside([&] { capture.add(nodes); }, [&] { complete(window + 1); });
    const bool is_last = window + 1 == cutter.windows().size();
    if (is_in_step && !is_last && truth.failures.empty() && !capture.is_mixed()) clearing.clear(nodes);
  }
  return capture.finish();
}

Recording LiveSide::expose_again(const Recording& inputs, std::size_t windows, Spill& spill) const {
  Recording recording = inputs;
  const std::unique_ptr<Session> session = open_session(spec_, options_.timeout);
  Capture capture(*session, {model_, known_facts_, known_left_out_, side.identity.placement}, spill, recording);
  for (std::size_t window = 0; window < windows; ++window) {
    report_progress("exposing the first tensors again on " + spec_.text, window, windows);
    capture.add(side.windows.at(window));
  }
  return recording;
}

bool LiveSide::expose(Truth& truth, const TensorMap& inputs, Spill& spill, Facts& notes) {
  side.tensors.clear();
  side.windows.clear();
  side.cleared = {};
  known_facts_.clear();
  for (const auto& [name, tensor] : inputs) side.tensors[name] = entry_of(name, tensor);
  if (!session_) session_ = open_session(spec_, options_.timeout);
  if (!spec_.is_built_in()) {
    std::optional<Captured> captured = expose_windows(truth, spill);
    if (!captured) return false;
    side.ran_on = std::move(captured->ran_on);
    if (spec_.runtime == RuntimeKind::python && keep_to_outputs(notes)) return true;
    if (!captured->refused.empty())
      notes.emplace_back(JudgeFact{judge_facts::NotExposed{spec_.text, captured->refused}});
    if (!captured->withheld.empty())
      notes.emplace_back(JudgeFact{judge_facts::Withheld{spec_.text, captured->withheld}});
    return true;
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
  return true;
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
  side.cleared = {};
  notes.emplace_back(JudgeFact{judge_facts::OnlyOutputs{spec_.text}});
  return true;
}

std::optional<Finding> LiveSide::check_steadiness(Truth& truth) {
  close();
  return find_unsteadiness(truth, side, calls_, options_.timeout);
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
    if (!side.tensors.contains(name)) name = result_of_node(graph, name);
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
