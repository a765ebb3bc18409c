#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "ir/operators.h"
#include "metrics/alike.h"
#include "reproducer/texts.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

/// A longer list helps nobody: the model is attached.
constexpr std::size_t kMostNodesListed = 20;

/// On one line, and with nothing that could end a code span or block.
std::string inert(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < 0x20 || letter == 0x7f; }, ' ');
  std::ranges::replace(text, '`', '\'');
  return text;
}

std::string code(const std::string& text) { return "`" + inert(text) + "`"; }

std::string block(const Names& lines) {
  std::string text = "```text\n";
  for (const std::string& line : lines) text += inert(line) + "\n";
  return text + "```\n";
}

std::string machine() {
  utsname system{};
  uname(&system);
  std::string line;
  for (std::ifstream lines("/proc/cpuinfo"); std::getline(lines, line) && !line.starts_with("model name");) {
  }
  const std::size_t colon = line.find(':');
  return fmt::format("{} {}, {}{}", system.sysname, system.release, system.machine,
                     colon == std::string::npos ? "" : "," + line.substr(colon + 1));
}

std::string attribute_text(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, std::int64_t> || std::is_same_v<T, std::string>)
          return fmt::format("{}", value);
        if constexpr (std::is_same_v<T, double>) return fmt::format("{:g}", value);
        if constexpr (std::is_same_v<T, Shape>) return fmt::format("[{}]", fmt::join(value, ","));
        return "...";
      },
      attribute);
}

Names model_lines(const Model& model, const Specimen& specimen) {
  Names lines;
  for (const auto& [kind, tensors] : {std::pair("input", &specimen.inputs), {"constant", &specimen.constants}}) {
    for (const auto& [name, tensor] : *tensors) {
      if (lines.size() < kMostNodesListed)
        lines.push_back(fmt::format("{} {}: {} {}", kind, name, name_of(tensor.dtype()), shape_text(tensor.shape())));
    }
  }
  for (std::size_t i = 0; i < std::min(specimen.nodes.size(), kMostNodesListed); ++i) {
    const Node& node = model.graph.nodes[specimen.nodes[i]];
    Names arguments = node.inputs;
    for (const auto& [name, value] : node.attributes) arguments.push_back(name + "=" + attribute_text(value));
    lines.push_back(fmt::format("{} = {}({})", joined(node.outputs, ", "), node.op_type, joined(arguments, ", ")));
  }
  if (specimen.nodes.size() > kMostNodesListed) lines.emplace_back("...");
  return lines;
}

Names difference_lines(const Sighting& sighting) {
  const Tensor& expected = sighting.expected.at(sighting.output);
  if (expected.shape() != sighting.got.shape()) {
    return {fmt::format("{}: shape {}, expected {}", sighting.output, shape_text(sighting.got.shape()),
                        shape_text(expected.shape()))};
  }
  const Metrics metrics = measure_alike(expected, sighting.got).value();
  Names lines{fmt::format("{}: {}", sighting.output, error_text(metrics))};
  const int digits = is_float(expected.dtype()) ? 8 : 17;
  const auto text = [&](double value) { return std::isnan(value) ? "nan" : fmt::format("{:.{}g}", value, digits); };
  for (const Difference& one : metrics.worst) {
    lines.push_back(
        fmt::format("  [{}] expected {}, got {}", fmt::join(one.at, ","), text(one.expected), text(one.got)));
  }
  return lines;
}

std::string title(const Scene& scene, const Sighting& sighting) {
  Names op_types;
  for (const std::size_t position : sighting.specimen.nodes)
    op_types.push_back(code(scene.truth.node(position).op_type));
  // With other values, a fault that gave NaN may give wrong numbers.
  const bool became_finite = scene.finding.cause == Cause::non_finite && std::isfinite(sighting.level());
  const Cause cause = became_finite ? Cause::wrong_operator : scene.finding.cause;
  const std::string what = cause == Cause::graph_rewrite           ? "Graph optimisation changes the result of"
                           : cause == Cause::non_finite            ? "Unexpected NaN or Inf from"
                           : cause == Cause::wrong_operator        ? "Wrong result from"
                           : cause == Cause::hang                  ? "Hang when running"
                           : scene.symptom == Symptom::dead_worker ? "Failure when running"
                           : cause == Cause::nondeterministic
                               ? "Results vary between runs of"
                               : fmt::format("Inaccurate result ({}) from", name_of(cause));
  return what + " " + listed(op_types, 5);
}

std::string environment(const Scene& scene) {
  const Identity& side = scene.side.identity;
  Names lines;
  if (scene.side.spec) {
    const Spec& spec = *scene.side.spec;
    if (!side.runtime.empty()) lines.push_back(fmt::format("Runtime:   {} {}", side.runtime, side.version));
    lines.push_back("Device:    " + (spec.is_built_in()    ? "emulated storage"
                                     : side.device.empty() ? "not reported"
                                                           : side.device));
    Names settings;
    for (const auto& [key, value] : spec.options) {
      if (key != "lib" && key != "python") settings.push_back(fmt::format("{}={}", key, value));
    }
    const Secrets secrets = secrets_in(spec);
    for (const auto& [key, value] : spec.config) {
      settings.push_back(fmt::format("{}={}", key, secrets.contains(key) ? "$" + variable_for(key) : value));
    }
    if (!settings.empty()) lines.push_back("Settings:  " + joined(settings, ", "));
    lines.push_back("Host:      " + machine());
  } else {
    lines = {"Runtime:   (fill in its name and version: a dump does not record them)", "Device:    (fill in)"};
  }
  if (side.precision) lines.push_back(fmt::format("Precision: {}", name_of(*side.precision)));
  for (const auto& [domain, version] : scene.truth.model.opsets)
    lines.push_back(fmt::format("Opset:     {} {}", domain.empty() ? "ai.onnx" : domain, version));
  const bool has_secrets = scene.side.spec && !secrets_in(*scene.side.spec).empty();
  return block(lines) +
         (has_secrets ? "\nThe script takes each `$WHYDIFF_CONFIG_` value from the environment variable of that name.\n"
                      : "");
}

}  // namespace

std::string bug_report_for(const Scene& scene, const Sighting& sighting, const Reproducer& account) {
  const Finding& finding = scene.finding;
  std::string text = fmt::format("# {}\n\n## Model\n\n{}\n## What happens\n\n", title(scene, sighting),
                                 block(model_lines(scene.truth.model, sighting.specimen)));
  if (sighting.output.empty()) {
    text += finding.cause == Cause::hang ? fmt::format("It has not finished after {:g} s.\n", scene.options.timeout)
                                         : "The run does not return: it raises an error, or its process ends.\n";
  } else {
    const bool is_borrowed = std::ranges::any_of(sighting.specimen.nodes, [&](std::size_t position) {
      return scene.truth.interpreter.borrowed().contains(position);
    });
    text += block(difference_lines(sighting)) + "\nThe expected values come from " +
            (is_borrowed ? "ONNX Runtime's CPU provider, with optimisations off.\n"
                         : "evaluating the operators in float64, as ONNX specifies them.\n");
    if (scene.symptom == Symptom::missed_requirement && finding.cause != Cause::nondeterministic)
      text += "No operator was shown to be wrong: this is a limit of the number format.\n";
    text += fmt::format("\nIn the model that this was cut from, whydiff found {}:\n\n{}",
                        code(std::string(name_of(finding.cause))), block({finding.summary}));
  }
  if (!finding.passes.empty())
    text += fmt::format("\nTurning off {} cured it there.\n", code(joined(finding.passes, ";")));
  const bool is_random = account.survives_random_values && account.original_tensors.empty();
  return text + fmt::format(R"(
## To reproduce

```sh
python reproduce.py
```

It prints FAIL and exits with 1 for as long as the fault is there. `test_data_set_0` has ONNX's test-data layout.
{}{}

## Environment

{})",
                            account.reproduced ? "This model was run, and showed the fault."
                                               : "**This model was not rerun on the device.** `device_output_*.pb` is "
                                                 "what the device gave inside the whole model.",
                            is_random ? " Its weights and inputs are random." : "", environment(scene));
}

}  // namespace whydiff
