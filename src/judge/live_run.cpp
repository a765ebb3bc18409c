#include "judge/live_run.h"

#include <algorithm>

#include "causes/failure.h"
#include "core/deadline.h"
#include "core/parallel.h"
#include "findings/facts/flow.h"
#include "findings/facts/reproducer.h"
#include "inputs/facts.h"
#include "ir/onnx/edited.h"
#include "ir/onnx/flattening.h"
#include "ir/read_model.h"
#include "judge/judge.h"
#include "judge/live_flow.h"
#include "judge/live_side.h"
#include "judge/own_edits.h"
#include "judge/samples.h"
#include "reproducer/reproducer.h"
#include "runtime/runnable.h"
#include "runtime/secrets.h"
#include "runtime/worker_session.h"
#include "trace/domains.h"
#include "twins/twin.h"

namespace whydiff {
namespace {

/// Enough to reach the first layer of a decoder's cache.
constexpr std::size_t kShapesListed = 6;
/// One part in so many of --memory is for the true values that are computed before any tensor is exposed.
constexpr std::int64_t kShareAhead = 6;

class Run {
 public:
  /// Without `samples`, it gathers those of the request.
  Run(const RunRequest& request, const Options& options, std::vector<Sample>& samples, Report& report)
      : request_(request),
        reference_spec_(report.reference.label),
        target_spec_(report.target.label),
        options_(options),
        report_(report),
        // The rest is for the runtime's copies of a window, and for the steps that are being replayed.
        spill_(options.memory / 2),
        samples_(samples) {
    for (Identity* side : {&report.reference, &report.target}) side->label = shown_spec(side->label);
  }

  void diagnose() {
    // Each attempt that fails gives up an edit, so there are at most three.
    while (const std::optional<Edit> edit = attempt()) {
      const std::string spec = (active_ == WrongSide::target ? report_.target : report_.reference).label;
      (*edit == Edit::seeding ? seeds_ : flattens_) = false;
      report_ = unjudged_;
      report_.notes.emplace_back(*edit == Edit::seeding ? FlowFact{flow_facts::SeedingDropped{spec}}
                                                        : FlowFact{flow_facts::FlatteningDropped{spec}});
    }
  }

  /// Call it while handling what `diagnose` threw. Makes the failure of the worker that was last called the finding, or
  /// throws again.
  void blame_worker() {
    const bool is_target = active_ == WrongSide::target;
    const Spec spec = parse_spec(is_target ? target_spec_ : reference_spec_);
    const RunFailure failure = failure_of(spec, [] { throw; }).value();
    const Model model =
        read_model(is_target && !request_.target_model.empty() ? request_.target_model : request_.model);
    const FailedRun failed = failed_run(model, spec, failure);
    Finding finding = failure_finding(failure.event, spec.text, active_);
    if (!explain_failure(failed, options_.timeout, spill_, finding)) throw;
    report_.findings = {std::move(finding)};
    if (options_.reproducer.empty()) return;
    try {
      const Truth truth(model, failed.inputs, {}, spill_, options_.timeout);
      add_reproducer(truth, {active_, is_target ? report_.target : report_.reference, spec}, options_, report_);
    } catch (const Overdue& overdue) {
      report_.notes.emplace_back(ReproducerFact{reproducer_facts::Failed{overdue.what()}});
    }
  }

  /// The error's message. If the model failed on inputs that were made up, their shapes end its first line.
  std::string message_for(const Error& error) const {
    std::string message = error.what();
    const auto* made_up = find_fact<InputFact, input_facts::MadeUp>(report_.notes);
    if (!has_loaded_ || made_up == nullptr || made_up->inputs.empty()) return message;
    Names shapes;
    for (const auto& [name, shape] : made_up->inputs) shapes.push_back(fmt::format("{} {}", name, shape_text(shape)));
    return message.insert(std::min(message.find('\n'), message.size()),
                          fmt::format(" The inputs were made up: {}.", listed(shapes, kShapesListed)));
  }

 private:
  /// Completes the report, unless a side trips over one of whydiff's edits of the model. That side is then the active
  /// one.
  std::optional<Edit> attempt() {
    const Spec reference_spec = parse_spec(reference_spec_);
    const Spec target_spec = parse_spec(target_spec_);
    Model model = request_.read_model != nullptr ? *request_.read_model : read_model(request_.model);
    std::optional<Model> twin;
    if (!request_.target_model.empty())
      twin = request_.read_twin != nullptr ? *request_.read_twin : read_model(request_.target_model);
    const Model& target_model = twin ? *twin : model;
    if (samples_.empty()) samples_ = usable_samples(model, request_.inputs, options_.timeout, report_.notes);
    unjudged_ = report_;
    if (seeds_) seed_draws(model, twin, samples_, request_.inputs.seed, report_.notes);
    const Twin names(model.graph, target_model.graph);

    LiveSide reference(turn_to(WrongSide::reference), reference_spec, model, options_);
    LiveSide target(turn_to(WrongSide::target), target_spec, target_model, options_);
    std::tie(report_.reference, report_.target) = std::pair(reference.side.identity, target.side.identity);
    has_loaded_ = true;
    for (LiveSide* live : {&reference, &target}) {
      if (is_edited(live->model()) && !takes_seeded_copy(on(*live), samples_.front().load(live->model()), options_))
        return Edit::seeding;
    }
    const Sample& sample = worst_sample(samples_, options_.requirement, report_, [&](const Sample& each) {
      const TensorMap expected = on(reference).infer(each.load(model));
      return measure_outputs(expected, on(target).infer(each.load(target_model)), names);
    });
    const TensorMap inputs = sample.load(model);
    const TensorMap target_inputs = twin ? sample.load(*twin) : inputs;
    // Against exact itself, the true values are computed while the target runs, and go as soon as they have served.
    const bool is_in_step = reference.side.is_exact() && target.side.is_vendor_runtime() && !twin &&
                            options_.output_nodes.empty() && !has_control_flow(model);
    std::unique_ptr<Truth> truth;
    alongside([&] { on(target).run_untouched(target_inputs); },
              [&] { truth = is_in_step ? begin_truth(model, inputs) : nullptr; });
    on(reference).run_untouched(inputs);
    if (options_.precision) target.state_precision(*options_.precision);
    try_own_draws(on(target), target_inputs, options_);
    if (flattens_ && !is_in_step)
      open_control_flow(model, twin, {reference.side, inputs}, {target.side, target_inputs}, options_, report_.notes);

    const bool is_exposed = is_in_step && on(target).expose(*truth, inputs, spill_, report_.notes);
    if (!truth) truth = std::make_unique<Truth>(model, inputs, Recording{}, spill_, options_.timeout);
    truth->finish();
    on(reference).expose(*truth, inputs, spill_, report_.notes);
    if (!truth->failures.empty())
      truth = std::make_unique<Truth>(model, inputs, reference.side.tensors, spill_, options_.timeout);
    const auto twin_truth =
        twin ? std::make_unique<Truth>(*twin, target_inputs, Recording{}, spill_, options_.timeout) : nullptr;
    Truth& target_truth = twin ? *twin_truth : *truth;
    if (!is_exposed) on(target).expose(target_truth, target_inputs, spill_, report_.notes);

    for (const auto& [live, its_truth] : {std::pair(&reference, truth.get()), {&target, &target_truth}}) {
      if (auto finding = on(*live).check_steadiness(*its_truth)) report_.findings.push_back(std::move(*finding));
      choose_outputs(options_.output_nodes, as_filed(its_truth->model).graph, live->side);
    }
    const Party reference_party{reference.side, *truth, sample.outside_domain};
    const Party target_party{target.side, target_truth};
    judge(reference_party, target_party, options_, spill_, report_);
    for (const Party* party : {&target_party, &reference_party}) {
      const std::optional<Edit> edit = blamed_edit(*party, report_);
      if (!edit || !(*edit == Edit::seeding ? seeds_ : flattens_)) continue;
      turn_to(party->side.which);
      return edit;
    }
    reproduce_first(reference_party, target_party, options_, report_);
    return std::nullopt;
  }

  std::unique_ptr<Truth> begin_truth(const Model& model, const TensorMap& inputs) {
    auto truth =
        std::make_unique<Truth>(model, inputs, Recording{}, spill_, options_.timeout, Truth::Pace::when_advanced);
    // Weights in external files come into memory as they are read, beside the runtime's whole copy.
    std::int64_t weights_read = 0;
    for (const Node& node : model.graph.nodes) {
      for (const std::string& name : node.inputs) {
        if (model.graph.initializers.contains(name))
          weights_read += static_cast<std::int64_t>(model.graph.initializers.at(name).byte_size());
      }
      if (truth->bytes_recorded() >= options_.memory / kShareAhead || weights_read > options_.memory / 2) break;
      truth->advance();
    }
    return truth;
  }

  FailedRun failed_run(const Model& model, const Spec& spec, const RunFailure& failure) const {
    auto sample = std::ranges::find(samples_, report_.diagnosed_sample, &Sample::name);
    if (sample == samples_.end()) sample = samples_.begin();
    FailedRun failed{model, spec, sample->load(model), {}, failure};
    // What a session keeps is most likely from its first call or its last.
    const std::size_t done = report_.samples.size();
    if (done > 0) failed.earlier.push_back(samples_.front().load(model));
    if (done > 1) failed.earlier.push_back(samples_[done - 1].load(model));
    return failed;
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
  bool has_loaded_ = false;
  bool seeds_ = true;
  bool flattens_ = true;
  /// The report before the present attempt's edits.
  Report unjudged_;
};

}  // namespace

Report run_live(const RunRequest& request, const Options& options, std::vector<Sample>& samples, Report report) {
  Run run(request, options, samples, report);
  try {
    run.diagnose();
  } catch (const WorkerFailure&) {
    run.blame_worker();
  } catch (const Refusal&) {
    try {
      run.blame_worker();
    } catch (const Refusal& refusal) {
      throw Error("{}", run.message_for(refusal));
    }
  } catch (const BeyondExact& error) {
    throw BeyondExact("{}", run.message_for(error));
  }
  return report;
}

}  // namespace whydiff
