#include "commands/compare/comparison.h"

#include "commands/compare/model_comparison.h"
#include "core/error.h"
#include "findings/facts/compare.h"
#include "findings/invocation.h"
#include "inputs/image_input.h"
#include "ir/read_model.h"
#include "onset/dump_advisor.h"

namespace whydiff {
namespace {

/// Enough to show how a dump is named; `--verbose` names them all.
constexpr std::size_t kNamesInNotes = 3;

std::optional<Model> model_at(const std::string& path) {
  return path.empty() ? std::nullopt : std::optional(read_model(path));
}

}  // namespace

Comparison::Comparison(const CompareRequest& request, const Options& options)
    : request_(request),
      options_(options),
      model_(model_at(request.model)),
      twin_(model_at(request.target_model)),
      runs_(request) {
  if (!model_ && (twin_ || request.inputs.gives_any())) {
    throw Error("inputs and a target model are of use only with the model. Give that too.");
  }
  if (!request.inputs.gives_any()) refuse_unused(request.inputs.images);
}

Report Comparison::compare_run(std::size_t run, std::optional<AsStored> measured) {
  const std::size_t shown = request_.names_all ? SIZE_MAX : kNamesInNotes;
  try {
    const auto [reference, target] = runs_.take(run);
    if (model_)
      return compare_with_model(request_, *model_, twin_ ? &*twin_ : nullptr, reference, target, options_, shown,
                                {run, runs_.size()});
    // Arrays are as often a model's outputs as its activations, and no dumper has changed their layout.
    const bool are_arrays = request_.reference_arrays && request_.target_arrays;
    return advise(reference, target, options_,
                  {shown, are_arrays, !are_arrays || !request_.map.empty(), std::move(measured)});
  } catch (const Error& error) {
    if (runs_.size() == 1) throw;
    return {.command = "compare", .model = request_.model, .error = error.what()};
  }
}

Report Comparison::finish(PartialResults done) {
  std::vector<Report> reports;
  Invocation given{request_.model,  request_.target_model, request_.reference,
                   request_.target, request_.inputs,       options_,
                   request_.map,    request_.dtype,        request_.reference_arrays || request_.target_arrays};
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    auto report = done.reports.extract(run);
    auto measured = done.measured.extract(run);
    // Only this process writes the reproducer, and for that it needs the run's tensors.
    if (report && (options_.reproducer.empty() || report.mapped().verdict() != Verdict::fail)) {
      reports.push_back(std::move(report.mapped()));
    } else {
      reports.push_back(compare_run(run, measured ? std::optional(std::move(measured.mapped())) : std::nullopt));
    }
    if (reports.back().verdict() == Verdict::fail) options_.reproducer.clear();
  }
  Report report = runs_.conclude(std::move(reports));
  report.invocation = recorded(std::move(given));
  if (model_ && !options_.input_nodes.empty()) {
    report.notes.emplace_back(CompareFact{compare_facts::InputNodesUnused{}});
  }
  return report;
}

Report compare(const CompareRequest& request, const Options& options) { return Comparison(request, options).finish(); }

}  // namespace whydiff
