#include "shared_flags.h"

#include <fmt/core.h>

#include <cmath>

#include "platform/folders.h"

namespace whydiff {

const std::string kSpecHelp = R"(A SPEC names a runtime, a device and settings, as runtime[:device][,key=value...]:
  exact                        the built-in float64 evaluator
  emulate:f16, emulate:bf16    a device that stores weights and activations in that type; keys: accumulator=f16,
                               operands=tf32, rounding=toward-zero, subnormals=flushed, overflow=saturates,
                               constants=overflow, order=pairwise|sequential, weights=i8
  emulate,like=REPORT.json     a device that computes like the target of that --json report
  ort, ort:cuda                ONNX Runtime; keys: opt=none|basic|extended|all, threads, reuse=off, lib, plugin,
                               config.KEY
  openvino, openvino:NPU       OpenVINO; keys: precision=f32|f16|bf16, threads, lib, config.KEY
  python:runner.py             any other runtime, behind a Python file; keys: python, config.KEY
lib is the runtime's library, plugin a provider's, and config.KEY a setting that goes to the runtime unchanged.
To run on another machine, add via=COMMAND, as in 'ort,via=ssh pi@board', and workers=DIR for whydiff's files there.
)";

void add_json_flag(const Syntax& syntax, Settings& settings) {
  syntax.add("--json", "FILE", "Also write JSON here; - puts it, alone, on standard output", &settings.json);
}

void add_report_flags(const Syntax& syntax, Settings& settings) {
  add_json_flag(syntax, settings);
  syntax.add("-v,--verbose", "", "Show every finding and every detail", &settings.verbose);
  syntax.add("--html", "FILE", "Also write a page with charts, which works offline", [&](const std::string& path) {
    settings.html = path;
    settings.options.closeup = INT64_MAX;
  });
}

Flag add_timeout_flag(const Syntax& syntax, Settings& settings) {
  const auto seconds = std::lround(settings.options.timeout);
  return syntax
      .add("--timeout", "SECONDS", "Limit for each call to a runtime (" + std::to_string(seconds) + ")",
           &settings.options.timeout)
      .between(1e-3, 1e6);
}

void add_resource_flags(const Syntax& syntax, Settings& settings) {
  const auto* group = "Resources";
  add_timeout_flag(syntax, settings).group(group);
  syntax
      .add("--memory", "MIB", fmt::format("Memory for tensors; the rest go to files in {} (1024)", kTemporaryVariable),
           [&](const std::string& size) { settings.options.memory = std::llround(std::stod(size) * (1 << 20)); })
      .between(0, 1e9)
      .group(group);
  syntax.add("--threads", "N", "Threads for whydiff's own work (all cores)", &settings.threads)
      .between(1, 1024)
      .group(group);
}

void add_requirement_flags(const Syntax& syntax, Settings& settings) {
  Requirement& requirement = settings.options.requirement;
  const auto limit = [&](const std::string& flag, double& value, double low, double high, const std::string& help) {
    syntax.add(flag, "X", help, &value).between(low, high).group("Accuracy requirement");
  };
  limit("--min-cosine", requirement.min_cosine, -1, 1, "Lowest cosine similarity that passes (0.99)");
  limit("--max-relative-l2", requirement.max_relative_l2, 0, HUGE_VAL,
        "Largest relative L2 error that passes (0.05, which is 5%)");
  limit("--max-mismatch", requirement.max_mismatch, 0, 1, "Share of an integer tensor that may differ (0)");
  limit("--atol", requirement.atol, 0, HUGE_VAL, "Also pass a tensor if no value is off by more than this");
}

void add_diagnosis_flags(const Syntax& syntax, Settings& settings) {
  Options& options = settings.options;
  syntax
      .add("--precision", "", "Allow for the rounding of this type (detected). It does not change how the target runs",
           [&](const std::string& name) { options.precision = dtype_named(name); })
      .one_of({"f64", "f32", "f16", "bf16"});
  add_requirement_flags(syntax, settings);
  syntax.add("--output-nodes", "'A;B'", "The tensors that decide the verdict (the outputs)", &options.output_nodes)
      .split_at(';');
  syntax.add("--repro", "DIR", "Write a reproducer of the root cause to this new or empty folder", &options.reproducer);
  syntax.add("--csv", "FILE", "Also write the tensors as Ascend's result table", [&](const std::string& path) {
    settings.csv = path;
    options.ascend_metrics = true;
  });
  add_report_flags(syntax, settings);
  add_resource_flags(syntax, settings);
}

}  // namespace whydiff
