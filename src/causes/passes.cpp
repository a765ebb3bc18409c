#include "causes/passes.h"

#include <algorithm>

#include "causes/search.h"
#include "core/error.h"
#include "core/progress.h"
#include "replay/deviation.h"

namespace whydiff {
namespace {

/// Its list is split by semicolons; commas would be silently ignored.
constexpr const char* kDisablingKey = "optimization.disable_specified_optimizers";

std::string disabling_list(const Spec& spec, Names passes) {
  if (spec.config.contains(kDisablingKey)) passes.insert(passes.begin(), spec.config.at(kDisablingKey));
  return joined(passes, ";");
}

Spec without(const Spec& spec, const Names& passes) {
  return spec.with(fmt::format("config.{}={}", kDisablingKey, disabling_list(spec, passes)));
}

}  // namespace

bool is_cured(const Examination& examination, const Spec& variant, const Cure& cure) {
  report_progress("searching the optimiser's passes");
  try {
    return cure(*open_session(variant, examination.options.timeout));
  } catch (const Error&) {
    return false;
  } catch (const WorkerFailure&) {
    return false;
  }
}

Names guilty_passes(const Examination& examination, const Names& already, const Cure& cure) {
  const Spec& spec = examination.side.spec.value();
  const auto cured_without = [&](Names passes) {
    passes.insert(passes.begin(), already.begin(), already.end());
    return is_cured(examination, without(spec, passes), cure);
  };
  Names candidates = examination.side.passes;
  std::erase_if(candidates, [&](const std::string& pass) { return std::ranges::count(already, pass) > 0; });
  return !candidates.empty() && cured_without(candidates) ? minimal_subset(candidates, cured_without) : Names{};
}

void add_workaround(const Examination& examination, std::vector<Finding>& findings) {
  const auto is_rewrite = [](const Finding& finding) { return finding.cause == Cause::graph_rewrite; };
  const Spec& spec = examination.side.spec.value();
  if (spec.runtime != RuntimeKind::onnxruntime || std::ranges::none_of(findings, is_rewrite)) return;
  const Model& model = examination.truth.model;
  const Recording start = inputs_in(examination.side.tensors, model.graph);
  TensorMap inputs;
  for (const auto& [name, entry] : start) inputs[name] = entry.open()->load();

  TensorMap unoptimised;
  const auto run = [&](Session& session) {
    session.load(model);
    return session.infer(inputs);
  };
  if (!is_cured(examination, spec.with("opt=none"),
                [&](Session& session) { return !(unoptimised = run(session)).empty(); }))
    return;
  Deviation deviation(examination.truth, start, examination.replayer.precision());
  const Cure cure = [&](Session& session) { return deviation.first(unoptimised, run(session)).empty(); };

  Names passes;
  for (const Finding& finding : findings) {
    std::ranges::copy_if(finding.passes, std::back_inserter(passes),
                         [&](const std::string& pass) { return std::ranges::count(passes, pass) == 0; });
  }
  bool works = !passes.empty() && is_cured(examination, without(spec, passes), cure);
  if (!works) {
    // With one pass off, another may make a mistake of its own.
    const Names more = guilty_passes(examination, passes, cure);
    passes.insert(passes.end(), more.begin(), more.end());
    if (std::ranges::count_if(findings, is_rewrite) == 1) std::ranges::find_if(findings, is_rewrite)->passes.clear();
    works = !more.empty();
  }
  const bool outputs_pass = examination.failing_in(unoptimised).empty();
  for (Finding& finding : findings) {
    if (!is_rewrite(finding)) continue;
    if (finding.passes.empty() && works) finding.passes = passes;
    finding.evidence.push_back({"workaround", works ? without(spec, passes).text : spec.with("opt=none").text});
    finding.details.push_back(fmt::format(
        "Tried: with {} off, the untouched model {}.", works ? joined(passes, " and ") : "all optimisations",
        outputs_pass ? "is right" : "no longer has this fault, though its outputs still fail"));
    finding.advice = works
                         ? fmt::format("Add the session config entry {}={} and report the fault to ONNX Runtime.",
                                       kDisablingKey, disabling_list(spec, passes))
                         : "Set the graph optimisation level to ORT_DISABLE_ALL, and report the fault to ONNX Runtime.";
  }
}

}  // namespace whydiff
