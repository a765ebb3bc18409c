#include "render/bug_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "findings/facts/pytorch.h"
#include "findings/reproducer_results.h"
#include "ir/origin.h"
#include "render/wording/metrics.h"
#include "render/wording/sides.h"
#include "render/wording/wording.h"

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

Names model_lines(const BugReport& bug) {
  Names lines;
  for (const auto& [name, is_constant, dtype, shape] : bug.operands) {
    if (lines.size() == kMostNodesListed) break;
    lines.push_back(
        fmt::format("{} {}: {} {}", is_constant ? "constant" : "input", name, name_of(dtype), shape_text(shape)));
  }
  for (std::size_t i = 0; i < std::min(bug.nodes.size(), kMostNodesListed); ++i) {
    const Node& node = bug.nodes[i];
    Names arguments = node.inputs;
    for (const auto& [name, value] : node.attributes) arguments.push_back(name + "=" + attribute_text(value));
    lines.push_back(fmt::format("{} = {}({})", joined(node.outputs, ", "), shown_type(node), joined(arguments, ", ")));
  }
  if (bug.nodes.size() > kMostNodesListed) lines.emplace_back("...");
  return lines;
}

Names difference_lines(const BugReport::WrongOutput& output) {
  if (!output.metrics) {
    return {fmt::format("{}: shape {}, expected {}", output.name, shape_text(output.shape),
                        shape_text(output.expected_shape))};
  }
  Names lines{fmt::format("{}: {}", output.name, error_text(*output.metrics))};
  const int digits = is_float(output.dtype) ? 8 : 17;
  const auto text = [&](double value) { return std::isnan(value) ? "nan" : fmt::format("{:.{}g}", value, digits); };
  for (const Difference& one : output.metrics->worst) {
    lines.push_back(
        fmt::format("  [{}] expected {}, got {}", fmt::join(one.at, ","), text(one.expected), text(one.got)));
  }
  return lines;
}

std::string complaint(const BugReport& bug) {
  if (bug.cause == Cause::hang) return "Hang when running";
  if (!bug.output) return "Failure when running";
  switch (bug.cause) {
    case Cause::graph_rewrite: return "Graph optimisation changes the result of";
    case Cause::non_finite: return "Unexpected NaN or Inf from";
    case Cause::wrong_operator: return "Wrong result from";
    case Cause::nondeterministic: return "Results vary between runs of";
    default: return fmt::format("Inaccurate result ({}) from", name_of(bug.cause));
  }
}

std::string title(const BugReport& bug) {
  Names op_types;
  for (const Node& node : bug.nodes) op_types.push_back(code(shown_type(node)));
  return complaint(bug) + " " + listed(op_types, 5);
}

std::string what_happens(const BugReport& bug) {
  if (!bug.output) {
    return bug.cause == Cause::hang ? fmt::format("It has not finished after {:g} s.\n", bug.timeout)
                                    : "The run does not return: it raises an error, or its process ends.\n";
  }
  return fmt::format(
      "{}\nThe expected values come from {}.\n{}\nIn the model that this was cut from, whydiff found {}:\n\n{}",
      block(difference_lines(*bug.output)),
      bug.output->has_borrowed_truth         ? "ONNX Runtime's CPU provider, with optimisations off"
      : bug.form == BugReport::Form::pytorch ? "the same calls in float64 on the CPU"
                                             : "evaluating the operators in float64, as they are specified",
      bug.output->is_only_inaccurate ? "No operator was shown to be wrong: this is a limit of the number format.\n"
                                     : "",
      code(std::string(name_of(bug.finding.cause))), block({wording_of(bug.finding).summary}));
}

std::string_view files_text(BugReport::Form form) {
  switch (form) {
    case BugReport::Form::ggml: return "`case.json` describes the node.";
    case BugReport::Form::pytorch: return "`tensors.pt` has the inputs' memory, and the results of float64.";
    default: return "`test_data_set_0` has ONNX's test-data layout.";
  }
}

std::string environment(const BugReport& bug) {
  const Identity& side = bug.side;
  Names lines;
  if (const auto& setup = bug.setup) {
    if (!side.runtime.empty()) lines.push_back("Runtime:   " + release_text(side));
    lines.push_back("Device:    " + (setup->is_emulated    ? "emulated storage"
                                     : side.device.empty() ? "not reported"
                                                           : side.device));
    if (!setup->settings.empty()) lines.push_back("Settings:  " + joined(setup->settings, ", "));
    if (!setup->host.empty()) lines.push_back("Host:      " + setup->host);
  } else {
    lines = {"Runtime:   (fill in its name and version: a dump does not record them)", "Device:    (fill in)"};
  }
  if (side.precision) lines.push_back(fmt::format("Precision: {}", name_of(*side.precision)));
  for (const auto& [domain, version] : bug.opsets)
    lines.push_back(fmt::format("Opset:     {} {}", domain.empty() ? "ai.onnx" : domain, version));
  const bool has_secrets = bug.setup && bug.setup->has_secrets;
  return block(lines) +
         (has_secrets ? "\nThe script takes each `$WHYDIFF_CONFIG_` value from the environment variable of that name.\n"
                      : "");
}

}  // namespace

std::string render_bug_report(const Reproducer& reproducer) {
  const BugReport& bug = reproducer.bug;
  const Finding& finding = bug.finding;
  std::string text = fmt::format("# {}\n\n## Model\n\n{}\n## What happens\n\n{}", title(bug), block(model_lines(bug)),
                                 what_happens(bug));
  if (const auto* compiled = find_fact<PyTorchFact, pytorch_facts::Miscompiled>(finding.facts)) {
    if (!compiled->setting.empty())
      text += fmt::format("\nWith {}, the original model is right.\n", code(compiled->setting));
  } else if (!finding.passes.empty()) {
    text += fmt::format("\nTurning off {} cured it there.\n", code(joined(finding.passes, ";")));
  }
  const bool is_random =
      reproducer.survives_random_values && reproducer.original_tensors.empty() && reproducer.original_nodes.empty();
  return text + fmt::format(R"(
## To reproduce

```sh
python reproduce.py{}
```

It prints FAIL and exits with 1 for as long as the fault is there. {}
{}{}

## Environment

{})",
                            bug.form == BugReport::Form::ggml ? " path/to/llama.cpp/build/bin" : "",
                            files_text(bug.form),
                            reproducer.reproduced ? "This model was run, and showed the fault."
                            : bug.form == BugReport::Form::pytorch
                                ? "**The script did not show the fault when it was run.**"
                                : "**This model was not rerun on the device.** `device_output*` is "
                                  "what the device gave inside the whole model.",
                            is_random ? " Its weights and inputs are random." : "", environment(bug));
}

}  // namespace whydiff
