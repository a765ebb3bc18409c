#include "commands/generate/gguf/recorded_run.h"

#include <algorithm>

#include "exact/traits.h"
#include "ir/origin.h"
#include "judge/judge.h"

namespace whydiff::generation {
namespace {

/// A view is no work of the device's, so it follows from what was recorded.
Recording with_views(const ggml::ImportedRun& run, Spill& spill) {
  Recording tensors;
  for (const TensorMap* known : {&run.inputs, &run.results}) {
    for (const auto& [name, tensor] : *known) tensors[name] = entry_of(name, tensor);
  }
  for (const Node& node : run.model.graph.nodes) {
    const std::string& name = node.outputs[0];
    if (tensors.contains(name)) continue;
    const std::string& whole = node.inputs[0];
    const DType type =
        tensors.contains(whole) ? tensors.at(whole).open()->dtype() : run.model.graph.initializers.at(whole).dtype();
    tensors[name] = spill.keep(name, converted(evaluate_on(run.model, node, tensors), type));
  }
  return tensors;
}

/// The device that llama.cpp was asked for may have left some kernels to the CPU, or all.
Placement placement_of(const RecordedRun& run, const std::string& asked) {
  Placement placement{asked};
  NameSet others;
  for (const Node& node : run.imported.model.graph.nodes) {
    const auto kernel = run.imported.kernels.find(node.outputs[0]);
    if (kernel == run.imported.kernels.end()) continue;
    const std::string& device = placement.ran_on[node.outputs[0]] = run.records[kernel->second].device;
    if (device == asked) continue;
    others.insert(device);
    placement.fallen_nodes.push_back(shown_name(node));
  }
  placement.others = {others.begin(), others.end()};
  placement.share =
      1 - static_cast<double>(placement.fallen_nodes.size()) / static_cast<double>(placement.ran_on.size());
  return placement;
}

}  // namespace

Tensor evaluate_on(const Model& model, const Node& node, const Recording& tensors) {
  const auto lookup = [&](const std::string& name) {
    return std::optional(
        exact::Value(tensors.contains(name) ? load(tensors, name) : model.graph.initializers.at(name)));
  };
  return exact::evaluate(model, node, lookup).at(0).value().tensor;
}

RecordedRun::RecordedRun(std::vector<ggml::Record> recorded, const ggml::Gguf& file, const Options& options)
    : records(std::move(recorded)),
      imported(ggml::import_run(records, file)),
      spill(options.memory / 2),
      tensors(with_views(imported, spill)),
      truth(imported.model, imported.inputs, tensors, spill, options.timeout) {}

Report RecordedRun::judge_as(Identity identity, const Options& options) {
  Side exact{WrongSide::reference, {"exact"}, parse_spec("exact"), truth.tensors};
  exact.outputs[logits()] = load(truth.tensors, logits());
  identity.precision = DType::f32;
  identity.placement = placement_of(*this, identity.device);
  Side device{WrongSide::target, identity, std::nullopt, tensors};
  device.outputs[logits()] = load(tensors, logits());
  if (!identity.placement->others.empty()) device.ran_on = identity.placement->ran_on;
  Report report{"generate", imported.model.path, exact.identity, identity};
  judge({exact, truth}, {device, truth}, options, spill, report);
  return report;
}

}  // namespace whydiff::generation
