#include <algorithm>

#include "align/binding.h"
#include "core/error.h"
#include "diagnose/commands.h"
#include "diagnose/dump_advisor.h"
#include "diagnose/input_mismatch.h"
#include "diagnose/judgement.h"
#include "diagnose/live.h"
#include "diagnose/rows.h"
#include "formats/open.h"
#include "graph/read_model.h"

namespace whydiff {
namespace {

Side bind_side(WrongSide which, const TensorSource& source, const Model& model, Names& unreadable, Report& report) {
  Binding binding = bind_to_graph(source, model.graph);
  if (binding.tensors.empty() && source.entries.size() == 1 && model.graph.outputs.size() == 1) {
    binding = {{{model.graph.outputs[0].name, source.entries[0]}}};
  }
  if (binding.tensors.empty()) {
    throw Error(
        "no tensor in {} is named after a node or tensor of {}. Check that it is the right model; "
        "`whydiff inspect` lists the names in both.",
        source.label, model.path);
  }
  report.notes.insert(report.notes.end(), binding.notes.begin(), binding.notes.end());
  (which == WrongSide::target ? report.unpaired_target : report.unpaired_reference) = binding.unbound;
  std::erase_if(binding.tensors, [&](const auto& entry) {
    try {
      entry.second.open();
      return false;
    } catch (const Error& error) {
      unreadable.emplace_back(error.what());
      return true;
    }
  });
  Side side{which, {source.label}, std::nullopt, std::move(binding.tensors)};
  side.identity.precision = source.precision;
  return side;
}

/// The dumped input in the model's type, if it has a shape that the model takes.
std::optional<Tensor> usable_input(const ValueInfo& input, const Recording& recording) {
  if (!recording.contains(input.name)) return std::nullopt;
  Tensor tensor = load(recording, input.name);
  Shape shape = tensor.shape();
  if (input.dimensions && shape.size() + 1 == input.dimensions->size()) shape.insert(shape.begin(), 1);
  try {
    require_shape(input, shape, "");
  } catch (const Error&) {
    return std::nullopt;
  }
  return converted(tensor, input.dtype.value_or(tensor.dtype())).reshaped(shape);
}

TensorMap inputs_for(const Model& model, const Recording& preferred, const Recording& other) {
  TensorMap inputs;
  for (const ValueInfo& input : model.graph.inputs) {
    std::optional<Tensor> tensor = usable_input(input, preferred);
    if (!tensor) tensor = usable_input(input, other);
    if (tensor) inputs[input.name] = *tensor;
  }
  return inputs;
}

/// Gives flat tensors their shapes, and sets aside those in another layout, which would look like wrong operators.
void fit_to_model(const Truth& truth, Side& side, Report& report) {
  Names other_layout;
  for (auto& [name, entry] : side.tensors) {
    if (!truth.facts.contains(name)) continue;
    const Shape& due = truth.facts.at(name).shape;
    const Shape shape = entry.open()->shape();
    if (same_extents(shape, due)) continue;
    if (shape.size() == 1 && shape[0] == element_count(due)) {
      entry.open = [open = entry.open, due] { return reader_of(open()->load().reshaped(due)); };
    } else if (shape.size() != due.size() || element_count(shape) == element_count(due) ||
               !truth.edges.producer(name)) {
      other_layout.push_back(name);
    }
  }
  for (const std::string& name : other_layout) {
    (side.which == WrongSide::target ? report.unpaired_target : report.unpaired_reference)
        .push_back(side.tensors.at(name).name);
    side.tensors.erase(name);
  }
  if (!other_layout.empty()) {
    report.notes.push_back(fmt::format("Not compared, as the {} has them in another shape than the model: {}.",
                                       name_of(side.which), listed(other_layout, 3)));
  }
}

/// The model's outputs; and in place of those that were not dumped, the last tensors before them that were.
void take_outputs(const Truth& truth, Side& side) {
  const auto is_dumped = [&](const std::string& name) { return side.tensors.contains(name); };
  Names goals = names_of(truth.model.graph.outputs);
  for (const std::size_t position : truth.edges.nodes_behind(goals, is_dumped)) {
    for (const std::string& name : truth.node(position).reads()) {
      if (truth.edges.producer(name) && !truth.edges.is_constant(name) && side.which == WrongSide::target)
        goals.push_back(name);
    }
  }
  for (const std::string& goal : goals) {
    if (is_dumped(goal)) side.outputs[goal] = load(side.tensors, goal);
  }
}

void check_inputs(const Model& model, const Side& reference, const Side& target, const Options& options,
                  Report& report) {
  const bool outputs_fail = std::ranges::any_of(model.graph.outputs, [&](const ValueInfo& output) {
    if (!reference.tensors.contains(output.name) || !target.tensors.contains(output.name)) return false;
    const auto metrics = measure_alike(load(reference.tensors, output.name), load(target.tensors, output.name));
    return metrics && !options.requirement.met_by(*metrics);
  });
  for (const ValueInfo& input : model.graph.inputs) {
    if (!reference.tensors.contains(input.name) || !target.tensors.contains(input.name)) continue;
    auto finding = find_input_mismatch(load(reference.tensors, input.name), load(target.tensors, input.name),
                                       options.requirement, outputs_fail);
    if (!finding) continue;
    finding->tensor = input.name;
    report.findings.push_back(std::move(*finding));
  }
}

Report compare_by_model(const CompareRequest& request, const TensorSource& reference_source,
                        const TensorSource& target_source, const Options& options) {
  Report report{"compare", request.model};
  const Model model = read_model(request.model);
  const std::optional<Model> twin =
      request.target_model.empty() ? std::nullopt : std::optional(read_model(request.target_model));
  Names unreadable;
  Side reference = bind_side(WrongSide::reference, reference_source, model, unreadable, report);
  Side target = bind_side(WrongSide::target, target_source, twin ? *twin : model, unreadable, report);
  if (options.precision) target.identity.precision = options.precision;
  if (!request.inputs.empty()) {
    const std::vector<Sample> samples = gather_samples(model, {request.inputs}, report.notes);
    if (samples.size() > 1) throw Error("--input holds several samples, but a dump comes from one. Give that one.");
    for (const auto& [name, tensor] : samples[0].load(model)) reference.tensors.emplace(name, entry_of(name, tensor));
  }
  check_inputs(model, reference, target, options, report);

  // With different inputs there is no one truth, and the target's operators are the ones in question.
  Spill spill(options.memory);
  const bool same_inputs = report.findings.empty();
  const auto inputs_of = [&](const Model& which) {
    return same_inputs ? inputs_for(which, reference.tensors, target.tensors)
                       : inputs_for(which, target.tensors, reference.tensors);
  };
  Truth truth(model, inputs_of(model), reference.tensors, spill, options.timeout);
  std::optional<Truth> twin_truth;
  Truth& target_truth = twin ? twin_truth.emplace(*twin, inputs_of(*twin), Recording{}, spill, options.timeout) : truth;

  for (const auto& [side, its_truth] : {std::pair(&reference, &truth), {&target, &target_truth}}) {
    fit_to_model(*its_truth, *side, report);
    for (const ValueInfo& input : its_truth->model.graph.inputs) {
      if (side->tensors.contains(input.name) || !its_truth->tensors.contains(input.name) || !same_inputs) continue;
      side->tensors[input.name] = its_truth->tensors.at(input.name);
      if (request.inputs.empty()) side->assumed_inputs.push_back(input.name);
    }
    take_outputs(*its_truth, *side);
    choose_outputs(options.output_nodes, its_truth->model.graph, *side);
  }
  judge({reference, truth}, {target, target_truth}, options, spill, report);
  report_unreadable(unreadable, report);
  return report;
}

}  // namespace

Report compare(const CompareRequest& request, const Options& options) {
  const TensorSource reference = open_tensors(request.reference);
  const TensorSource target = open_tensors(request.target);
  return request.model.empty() ? advise(reference, target, options)
                               : compare_by_model(request, reference, target, options);
}

}  // namespace whydiff
