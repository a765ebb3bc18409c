#include "reproducer/bug_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ir/openvino/writer.h"
#include "platform/system.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

std::string machine_of(const Spec& spec) {
  if (spec.is_remote()) return "";
  const std::string processor = processor_name();
  return system_name() + (processor.empty() ? "" : ", " + processor);
}

BugReport::WrongOutput wrong_output(const Scene& scene, const Sighting& sighting) {
  const Tensor& expected = sighting.expected.at(sighting.output);
  const auto is_borrowed = [&](std::size_t position) { return scene.truth.interpreter.borrowed().contains(position); };
  return {sighting.output,
          expected.dtype(),
          expected.shape(),
          sighting.got.shape(),
          expected.shape() == sighting.got.shape() ? measure_alike(expected, sighting.got) : std::nullopt,
          std::ranges::any_of(sighting.specimen.nodes, is_borrowed),
          scene.symptom == Symptom::missed_requirement && scene.finding.cause != Cause::nondeterministic};
}

}  // namespace

BugReport::Setup setup_of(const Spec& spec) {
  Names settings;
  for (const auto& [key, value] : spec.options) {
    const Names kOfOneMachine{"lib", "plugin", "python", "via", "workers"};
    if (std::ranges::count(kOfOneMachine, key) == 0) settings.push_back(fmt::format("{}={}", key, value));
  }
  const Secrets secrets = secrets_in(spec);
  for (const auto& [key, value] : spec.config) {
    settings.push_back(fmt::format("{}={}", key, secrets.contains(key) ? "$" + variable_for(key) : value));
  }
  return {spec.is_built_in(), settings, !secrets.empty(), machine_of(spec)};
}

BugReport bug_report_for(const Scene& scene, const Sighting& sighting) {
  const Specimen& specimen = sighting.specimen;
  const bool became_finite = scene.finding.cause == Cause::non_finite && std::isfinite(sighting.level());
  const Model& model = scene.truth.model;
  const bool is_ir = model.format == ModelFormat::openvino_ir;
  BugReport bug{.finding = scene.finding,
                .cause = became_finite ? Cause::wrong_operator : scene.finding.cause,
                .opsets = is_ir ? Opsets{} : model.opsets,
                .timeout = scene.options.timeout,
                .side = scene.side.identity};
  for (const TensorMap* tensors : {&specimen.inputs, &specimen.constants}) {
    for (const auto& [name, tensor] : *tensors)
      bug.operands.push_back({name, tensors == &specimen.constants, tensor.dtype(), tensor.shape()});
  }
  for (const std::size_t position : specimen.nodes)
    bug.nodes.push_back(is_ir ? as_in_file(model, position) : scene.truth.node(position));
  if (!sighting.output.empty()) bug.output = wrong_output(scene, sighting);
  if (scene.side.spec) bug.setup = setup_of(*scene.side.spec);
  return bug;
}

}  // namespace whydiff
