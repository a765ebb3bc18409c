#include "commands/pytorch/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "commands/pytorch/checks.h"
#include "findings/add_closeup.h"
#include "findings/facts/judge.h"
#include "findings/instances.h"
#include "judge/judge.h"
#include "judge/unseen.h"
#include "metrics/alike.h"
#include "metrics/extent.h"

namespace whydiff::pytorch {
namespace {

using namespace pytorch_facts;

/// In 16 bits, activations near zero land on the other side of a ReLU, and each takes its whole gradient along. A
/// gradient with this relative error still points the right way.
constexpr double kRoughestGradient = 0.7;

/// The gradients that miss the requirement through no fault: those that are zero but for rounding, and rough ones.
Names rough_gradients(const Trace& trace, const TensorMap& expected) {
  double largest = 0;
  for (const std::string& name : trace.gradients) {
    if (expected.contains(name)) largest = std::max(largest, extent_of(converted(expected.at(name), DType::f64)).rms);
  }
  const DType precision = trace.target.precision.value_or(DType::f32);
  Names rough;
  for (const std::string& name : trace.gradients) {
    const auto error = expected.contains(name) ? error_of(expected.at(name), trace.outputs.at(name)) : std::nullopt;
    if (!error || error->non_finite_mismatches > 0 || trace.options.requirement.met_by(*error)) continue;
    const bool is_noise = error->rms <= roundoff_of(number_of(precision)) * largest;
    if (is_noise || (size_of(precision) < size_of(DType::f32) && error->relative_l2 <= kRoughestGradient))
      rough.push_back(name);
  }
  return rough;
}

void note_rough_gradients(const Names& rough, Report& report) {
  if (!rough.empty()) report.notes.emplace_back(PyTorchFact{RoughGradients{rough}});
}

/// Every call is right, and so are the outputs for the calls that were made. But in float64 the model makes others.
void blame_hidden_overflow(const Trace& trace, const Truth& truth, Finding& finding) {
  const auto* unexplained = find_fact<JudgeFact, judge_facts::Unexplained>(finding.facts);
  if (unexplained == nullptr) return;
  for (const Node& node : trace.model.graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!truth.facts.contains(name) || truth.edges.is_constant(name)) continue;
      const auto& [type, shape, peak] = truth.facts.at(name);
      if (!is_float(type) || peak <= format_of(type).largest) continue;
      finding = {.cause = Cause::overflow,
                 .nodes = {node.name},
                 .tensor = name,
                 .wrong_side = WrongSide::target,
                 .facts = {PyTorchFact{HiddenOverflow{type, peak, unexplained->outputs}}}};
      return;
    }
  }
}

void add_places(const Trace& trace, const Edges& edges, Finding& finding) {
  Called called;
  bool draws = false;
  for (const cause_facts::Instance& instance : instances_of(finding)) {
    const std::optional<std::size_t> call = call_of(trace, edges, instance.tensor, instance.nodes);
    if (!call) continue;
    called.places.push_back(trace.calls[*call].place);
    draws = draws || trace.calls[*call].draws;
  }
  if (draws && finding.cause == Cause::wrong_operator) {
    // The CPU's draws are no expected values.
    finding.facts = {PyTorchFact{WrongDraws{}}};
    finding.examples.clear();
    finding.confirmed.reset();
  }
  if (!called.places.empty()) finding.facts.emplace_back(PyTorchFact{std::move(called)});
}

void leave_out_added_nodes(const Trace& trace, Report& report) {
  NameSet added;
  for (const CallDescription& call : trace.calls) {
    if (call.is_added) added.insert(call.name);
  }
  const auto unchecked = std::erase_if(report.unchecked, [&](const auto& one) { return added.contains(one.node); });
  report.healthy_operators =
      std::max<std::int64_t>(report.healthy_operators.value_or(0) - (added.size() - unchecked), 0);
}

}  // namespace

std::optional<std::size_t> call_of(const Trace& trace, const Edges& edges, const std::string& tensor,
                                   const Names& nodes) {
  if (nodes.empty()) return std::nullopt;
  const std::optional<std::size_t> maker = edges.producer(tensor);
  if (maker && std::ranges::count(nodes, trace.calls[*maker].name) > 0) return maker;
  const auto last = std::ranges::find(trace.calls, nodes.back(), &CallDescription::name);
  return last == trace.calls.end() ? std::nullopt : std::optional<std::size_t>(last - trace.calls.begin());
}

Report empty_report(const Trace& trace) {
  return {"diagnose", trace.model.path, {.label = "float64 on the CPU"}, trace.target};
}

Names failing_outputs(const Trace& trace) {
  const Names rough = rough_gradients(trace, trace.expected);
  Names failing = names_of(trace.model.graph.outputs);
  std::erase_if(failing, [&](const std::string& name) {
    if (!trace.expected.contains(name)) return false;
    const std::optional<Metrics> error = error_of(trace.expected.at(name), trace.outputs.at(name));
    // NaN that the model makes by itself agrees with anything, and the judge says where it starts.
    const bool passes = error && trace.options.requirement.met_by(*error) && error->reference.nan_count == 0;
    return passes || std::ranges::count(rough, name) > 0;
  });
  return failing;
}

Report report_on_outputs(const Trace& trace) {
  Report report = empty_report(trace);
  const Names rough = rough_gradients(trace, trace.expected);
  std::vector<EntryPair> pairs;
  for (const std::string& name : names_of(trace.model.graph.outputs)) {
    if (!trace.expected.contains(name)) continue;
    const Role role = std::ranges::count(rough, name) > 0 ? Role::intermediate : Role::output;
    report.tensors.push_back({std::ssize(report.tensors), name, "", "", role});
    pairs.push_back({entry_of(name, trace.expected.at(name)), entry_of(name, trace.outputs.at(name))});
  }
  measure_rows(pairs, trace.options, report.tensors);
  std::vector<const TensorRow*> deciding;
  for (const TensorRow& row : report.tensors) {
    if (row.role == Role::output) deciding.push_back(&row);
  }
  report.findings.push_back(passing_finding(deciding));
  note_rough_gradients(rough, report);
  return report;
}

Report diagnose(Trace& trace) {
  Truth truth(trace.model, trace.inputs, trace.results, trace.spill, trace.options.timeout);
  Report report = empty_report(trace);
  Side reference{WrongSide::reference, report.reference, parse_spec("exact"), truth.tensors};
  for (const auto& [name, output] : trace.outputs) {
    if (truth.tensors.contains(name)) reference.outputs[name] = load(truth.tensors, name);
    if (trace.expected.contains(name)) reference.outputs[name] = trace.expected.at(name);
  }
  Side target = trace.side();
  const Names rough = rough_gradients(trace, reference.outputs);
  Options options = trace.options;
  for (const std::string& name : rough) target.outputs.erase(name);
  for (const auto& [name, output] : target.outputs) options.output_nodes.push_back(name);
  judge({reference, truth}, {target, truth}, options, trace.spill, report);

  for (Finding& finding : report.findings) {
    blame_hidden_overflow(trace, truth, finding);
    add_places(trace, truth.edges, finding);
  }
  report.target.precision = trace.target.precision;
  leave_out_added_nodes(trace, report);
  note_rough_gradients(rough, report);
  return report;
}

}  // namespace whydiff::pytorch
