#include <algorithm>

#include "commands/run/run.h"
#include "commands/run/samples.h"
#include "commands/run/unusual.h"
#include "core/deadline.h"
#include "findings/facts/reproducer.h"
#include "ir/onnx/edited.h"
#include "ir/read_model.h"
#include "judge/judge.h"
#include "judge/live_flow.h"
#include "judge/live_side.h"
#include "reproducer/reproducer.h"
#include "runtime/runnable.h"
#include "runtime/secrets.h"
#include "trace/domains.h"
#include "twins/twin.h"

namespace whydiff {
namespace {

class Run {
 public:
  /// Without `samples`, it gathers those of the request.
  Run(const RunRequest& request, const Options& options, std::vector<Sample>& samples, Report& report)
      : request_(request),
        reference_spec_(report.reference.label),
        target_spec_(report.target.label),
        options_(options),
        report_(report),
        spill_(options.memory),
        samples_(samples) {
    for (Identity* side : {&report.reference, &report.target}) side->label = shown_spec(side->label);
  }

  void diagnose() {
    const Spec reference_spec = parse_spec(reference_spec_);
    const Spec target_spec = parse_spec(target_spec_);
    Model model = read_model(request_.model);
    std::optional<Model> twin =
        request_.target_model.empty() ? std::nullopt : std::optional(read_model(request_.target_model));
    const Model& target_model = twin ? *twin : model;
    if (samples_.empty()) samples_ = usable_samples(model, request_.inputs, options_.timeout, report_.notes);
    seed_draws(model, twin, samples_, request_.inputs.seed, report_.notes);
    const Twin names(model.graph, target_model.graph);

    LiveSide reference(turn_to(WrongSide::reference), reference_spec, model, options_);
    LiveSide target(turn_to(WrongSide::target), target_spec, target_model, options_);
    std::tie(report_.reference, report_.target) = std::pair(reference.side.identity, target.side.identity);
    const Sample& sample = worst_sample(samples_, options_.requirement, report_, [&](const Sample& each) {
      const TensorMap expected = on(reference).infer(each.load(model));
      return measure_outputs(expected, on(target).infer(each.load(target_model)), names);
    });
    const TensorMap inputs = sample.load(model);
    const TensorMap target_inputs = twin ? sample.load(*twin) : inputs;
    on(target).run_untouched(target_inputs);
    on(reference).run_untouched(inputs);
    if (options_.precision) target.state_precision(*options_.precision);
    try_own_draws(on(target), target_inputs, options_);
    open_control_flow(model, twin, {reference.side, inputs}, {target.side, target_inputs}, options_, report_.notes);

    auto truth = std::make_unique<Truth>(model, inputs, Recording{}, spill_, options_.timeout);
    on(reference).expose(*truth, inputs, spill_, report_.notes);
    if (!truth->failures.empty())
      truth = std::make_unique<Truth>(model, inputs, reference.side.tensors, spill_, options_.timeout);
    const auto twin_truth =
        twin ? std::make_unique<Truth>(*twin, target_inputs, Recording{}, spill_, options_.timeout) : nullptr;
    Truth& target_truth = twin ? *twin_truth : *truth;
    on(target).expose(target_truth, target_inputs, spill_, report_.notes);

    for (const auto& [live, its_truth] : {std::pair(&reference, truth.get()), {&target, &target_truth}}) {
      if (auto finding = on(*live).check_steadiness(*its_truth, spill_))
        report_.findings.push_back(std::move(*finding));
      live->close();
      choose_outputs(options_.output_nodes, as_filed(its_truth->model).graph, live->side);
    }
    judge({reference.side, *truth, sample.outside_domain}, {target.side, target_truth}, options_, spill_, report_);
  }

  /// Makes the death of the worker that was last called the finding.
  void blame_worker(const WorkerFailure& failure) {
    const bool is_target = active_ == WrongSide::target;
    const std::string& spec = is_target ? target_spec_ : reference_spec_;
    report_.findings = {failure_finding(failure, shown_spec(spec), active_)};
    try {
      if (!options_.reproducer.empty()) reproduce_death(is_target, spec);
    } catch (const Overdue& overdue) {
      report_.notes.emplace_back(ReproducerFact{reproducer_facts::Failed{overdue.what()}});
    }
  }

 private:
  void reproduce_death(bool is_target, const std::string& spec) {
    const Model model =
        read_model(is_target && !request_.target_model.empty() ? request_.target_model : request_.model);
    const auto sample = std::ranges::find(samples_, report_.diagnosed_sample, &Sample::name);
    Truth truth(model, (sample == samples_.end() ? samples_[0] : *sample).load(model), {}, spill_, options_.timeout);
    add_reproducer(truth, {active_, is_target ? report_.target : report_.reference, parse_spec(spec)}, options_,
                   report_);
  }

  WrongSide turn_to(WrongSide side) { return active_ = side; }
  LiveSide& on(LiveSide& live) {
    turn_to(live.side.which);
    return live;
  }

  const RunRequest& request_;
  std::string reference_spec_;
  std::string target_spec_;
  const Options& options_;
  Report& report_;
  Spill spill_;
  std::vector<Sample>& samples_;
  WrongSide active_ = WrongSide::target;
};

}  // namespace

Report run(const RunRequest& request, const Options& options) {
  const bool is_ir = lower_case(request.model).ends_with(".xml");
  const Report report{"run",
                      request.model,
                      {request.reference.value_or("exact")},
                      {request.target.value_or(is_ir ? "openvino" : "ort")}};
  const Diagnosis diagnose = [&](std::vector<Sample>& samples) {
    Report its = report;
    Run run(request, options, samples, its);
    try {
      run.diagnose();
    } catch (const WorkerFailure& failure) {
      run.blame_worker(failure);
    }
    return its;
  };
  try {
    return with_unusual_samples(request, {report.reference.label, report.target.label}, options, diagnose);
  } catch (const BeyondExact&) {
    if (!is_ir || request.reference) throw;
    // The layers that exact lacks stay unchecked, and the others are replayed all the same.
    RunRequest again = request;
    again.reference = "openvino:CPU,precision=f32";
    return run(again, options);
  }
}

}  // namespace whydiff
