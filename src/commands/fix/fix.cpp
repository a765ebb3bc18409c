#include "commands/fix/fix.h"

#include <cmath>

#include "commands/fix/narrowing.h"
#include "commands/fix/quantized/repair.h"
#include "core/error.h"
#include "findings/facts/fix.h"
#include "findings/invocation.h"
#include "findings/verdict.h"
#include "ir/read_model.h"
#include "ir/revision.h"
#include "platform/folders.h"
#include "platform/output.h"
#include "trace/domains.h"

namespace whydiff {
namespace {

/// The guard would refuse too, but could not say which of the model's files it is.
void refuse_to_replace(const Names& files, const std::string& output) {
  for (const std::string& file : files) {
    for (const std::string& written : {output, resolved_path(output).string() + ".data"}) {
      std::error_code absent;
      if (std::filesystem::equivalent(file, written, absent))
        throw Error("writing {} would replace {}. Choose another path.", output, file);
    }
  }
}

void check(const FixRequest& request) {
  const bool has_twin = !request.target_model.empty();
  if (has_twin && (request.precision || request.like))
    throw Error("--precision and --like convert a float model, and --target-model repairs a quantized one. Give one.");
  if (!has_twin && (!request.remedies.empty() || request.target || !request.prompts.empty() || request.max_kl ||
                    request.max_mean_kl))
    throw Error("--remedies, --target, --prompt and --max-kl are for a quantized model. Give it as --target-model.");
  if (!request.prompts.empty() && request.inputs.gives_any())
    throw Error("give the samples as --prompt or as --input, not both.");
  if (request.precision && request.precision != DType::f16 && request.precision != DType::bf16)
    throw Error("fix converts to f16 or bf16, not to {}.", name_of(*request.precision));
  if (request.max_kl && request.max_mean_kl) throw Error("give --max-kl or --max-mean-kl, not both.");
  if (const double limit = request.max_kl.value_or(request.max_mean_kl.value_or(0));
      !(limit >= 0 && std::isfinite(limit)))
    throw Error("the limit on the KL divergence must be a number from 0 up, not {}.", limit);
  remedies_named(request.remedies);
  const StagedOutput writable(request.output);
}

Model read_onnx(const std::string& path, const std::string& output) {
  Model model = read_model(path);
  if (model.format != ModelFormat::onnx)
    throw Error("{} is not an ONNX model. Give the one that it was made from.", model.path);
  Names files = weight_files(model);
  files.push_back(path);
  refuse_to_replace(files, output);
  return model;
}

}  // namespace

Report fix(const FixRequest& request, const Options& options) {
  check(request);
  const Model model = read_onnx(request.model, request.output);
  const std::optional<Model> twin =
      request.target_model.empty() ? std::nullopt : std::optional(read_onnx(request.target_model, request.output));
  Report start{.command = "fix", .model = request.model, .target_model = request.target_model};
  const std::vector<Sample> samples = twin ? requantize::samples_for(request, model, options, start.notes)
                                           : usable_samples(model, request.inputs, options.timeout, start.notes);
  Report report;
  std::optional<OutputError> last_miss;
  for (const Split& split : splits_of(samples.size())) {
    report = start;
    const std::optional<OutputError> miss =
        twin ? requantize::repair(request, model, *twin, samples, split, options, report)
             : narrow(request, model, samples, split, options, report);
    if (!miss) break;
    last_miss = miss;
  }
  if (report.fix && !report.fix->path.empty()) {
    const auto add_gap = [&](const FixFact& fact) {
      report.findings.push_back(unmeasured_finding(Gap::inputs, "", fact));
    };
    if (!request.inputs.gives_any() && request.prompts.empty() && !model.graph.inputs.empty())
      add_gap(fix_facts::ChosenOnMadeUpInput{});
    if (last_miss && report.fix->samples.held_back == 0) add_gap(fix_facts::NeedsEverySample{*last_miss});
    if (last_miss && report.fix->samples.held_back > 0)
      report.notes.emplace_back(FixFact{fix_facts::SecondFit{*last_miss}});
  }
  decide(report);
  report.invocation = recorded({.model = request.model,
                                .target_model = request.target_model,
                                .target = request.target.value_or(""),
                                .inputs = request.inputs,
                                .options = options,
                                .prompts = request.prompts,
                                .max_kl = request.max_kl,
                                .max_mean_kl = request.max_mean_kl,
                                .remedies = request.remedies});
  return report;
}

}  // namespace whydiff
