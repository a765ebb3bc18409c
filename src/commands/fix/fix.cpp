#include "commands/fix/fix.h"

#include <algorithm>
#include <filesystem>

#include "commands/fix/loading.h"
#include "commands/fix/own_casts.h"
#include "commands/fix/pieces.h"
#include "commands/fix/ranking.h"
#include "commands/fix/selection.h"
#include "core/error.h"
#include "device/mixed_types.h"
#include "exact/traits.h"
#include "findings/facts/fix.h"
#include "findings/verdict.h"
#include "ir/read_model.h"
#include "metrics/metrics.h"
#include "platform/folders.h"
#include "platform/output.h"
#include "runtime/emulation.h"
#include "trace/domains.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;

/// The written model must hold its constants in range by itself, so no toolchain is relied on to clamp them.
DeviceModel without_help(DeviceModel device) {
  device.constants = LargeConstants::overflow;
  // Nor can the device keep digits of a weight that the file does not have.
  if (device.weights == Number::f32 || device.weights == Number::f64) device.weights.reset();
  return device;
}

std::optional<DeviceModel> device_like(const std::optional<std::string>& report) {
  if (!report) return std::nullopt;
  const DeviceModel device = device_in_report(*report);
  if (device.storage == Number::f16) return device;
  throw Error(
      "the target in {} stores {}, and fix converts only to f16. Give the report of a run in f16, or leave out --like.",
      *report, name_of(device.storage));
}

class Repair {
 public:
  Repair(const FixRequest& request, const std::optional<DeviceModel>& like, const Options& options, const Model& model,
         Report& report)
      : request_(request),
        like_(like),
        options_(options),
        model_(model),
        report_(report),
        samples_(usable_samples(model, request.inputs, options.timeout, report.notes)),
        first_(run_exactly(0)),
        mixer_(*first_, without_help(like.value_or(DeviceModel{Number::f16}))),
        ranges_(mixer_, *first_),
        trials_(model, mixer_.device(), options),
        loaders_(model, options.timeout, report.notes) {}

  Finding run() {
    if (std::optional<Finding> obstacle = study_samples()) return *obstacle;
    loaders_.find_unsupported(mixer_);
    Selection selection(model_.graph, mixer_, ranges_, trials_, [&](std::size_t sample) { return truth_of(sample); });
    if (const TrialResult best = selection.search(); !best.passes()) {
      Finding finding{Cause::unrepairable, {}, best.error.tensor};
      finding.facts.emplace_back(FixFact{fix_facts::Unrepairable{best.error}});
      return finding;
    }
    auto results = std::make_shared<FixResults>(FixResults{request_.output});
    Revision revision = mixer_.mixed(selection.kept(), &results->clamped);
    mark(revision);
    StagedOutput output(request_.output);
    const std::string name = resolved_path(request_.output).filename().string();
    const Model written = read_model(write_revision(model_, revision, output, name));
    const TrialResult worst = trials_.verify(written);
    const std::optional<Names> runtimes = loaders_.load(written);
    if (!worst.passes() || !runtimes) {
      throw Error("the converted model failed its last check, so nothing was written. {}",
                  worst.passes() ? loaders_.refusal()
                                 : fmt::format("It misses the requirement on \"{}\".", worst.error.tensor));
    }
    results->loaded_by = *runtimes;
    results->like = like_;
    describe(selection, revision, *results);
    output.commit_members();
    report_.fix = results;
    if (is_made_up())
      report_.findings.push_back(unmeasured_finding(Gap::inputs, "", FixFact{fix_facts::ChosenOnMadeUpInput{}}));
    return repaired(selection, worst, *results);
  }

 private:
  std::shared_ptr<const Truth> truth_of(std::size_t sample) const { return sample == 0 ? first_ : run_exactly(sample); }

  std::shared_ptr<const Truth> run_exactly(std::size_t sample) const {
    Spill spill(options_.memory / 2);
    auto truth = std::make_shared<Truth>(model_, samples_[sample].load(model_), Recording{}, spill, options_.timeout);
    for (const std::size_t position : truth->edges.nodes_behind(names_of(model_.graph.outputs))) {
      if (!truth->failures.contains(position)) continue;
      throw Error("exact cannot run node \"{}\" of {}, so a conversion cannot be verified: {}",
                  truth->node(position).name, model_.path, as_sentence(truth->failures.at(position)));
    }
    return truth;
  }

  /// Gives a finding if the outputs cannot show whether a conversion is right.
  std::optional<Finding> study_samples() {
    for (std::size_t sample = 0; sample < samples_.size(); ++sample) {
      const std::shared_ptr<const Truth> truth = truth_of(sample);
      TensorMap expected;
      for (const std::string& name : names_of(model_.graph.outputs)) {
        using Why = fix_facts::UnusableOutput::Why;
        const auto unusable = [&](Why why) {
          return unmeasured_finding(Gap::reference, name, FixFact{fix_facts::UnusableOutput{why}});
        };
        if (truth->random_tensors.contains(name)) return unusable(Why::random);
        if (!truth->tensors.contains(name)) return unusable(Why::not_a_tensor);
        const Tensor& tensor = expected[name] = load(truth->tensors, name);
        if (tensor.size() > 0 && measure(tensor, tensor).finite_count == 0) return unusable(Why::not_finite);
      }
      ranges_.add_sample(*truth, options_.timeout);
      expected.merge(pieces_of_outputs(mixer_, *truth));
      trials_.add_sample(samples_[sample], std::move(expected));
    }
    const Names casts = harmful_casts(*first_, ranges_, trials_);
    if (casts.empty()) return std::nullopt;
    Finding finding = unmeasured_finding(Gap::reference, "", FixFact{fix_facts::HarmfulCasts{}});
    finding.nodes = casts;
    return finding;
  }

  /// If little arithmetic is left in f16, only a mark tells the result from a plain f32 model.
  void mark(Revision& revision) const {
    if (!has_metadata(model_, kChosenTypesKey)) revision.marks.emplace_back(kChosenTypesKey);
  }

  /// The node, after the constants and casts that feed it, which a converter must leave in f32 too.
  void block(std::size_t position, NodeSet& blocked) const {
    blocked.insert(position);
    for (const std::string& name : first_->node(position).inputs) {
      const std::optional<std::size_t> producer = first_->edges.producer(name);
      if (producer && mixer_.is_supplier(*producer)) block(*producer, blocked);
    }
  }

  void describe(Selection& selection, const Revision& revision, FixResults& results) {
    std::map<std::size_t, KeptNode> kept = mixer_.unconverted();
    kept.merge(selection.accounts());
    NodeSet blocked;
    double wide_work = 0;
    for (const auto& [position, account] : kept) {
      results.kept.push_back(account);
      block(position, blocked);
      wide_work += work_of(*first_, first_->node(position));
    }
    Names unnamed;
    for (const std::size_t position : blocked) {
      const Node& node = first_->node(position);
      results.node_block_list.push_back(node.name);
      if (node.name == node.op_type + ":" + node.outputs[0]) unnamed.push_back(node.name);
    }
    if (!unnamed.empty()) report_.notes.emplace_back(FixFact{fix_facts::UnnamedNodes{unnamed}});
    NodeList narrow = mixer_.choices();
    std::erase_if(narrow, [&](std::size_t position) { return kept.contains(position); });
    double narrow_work = 0;
    for (const std::size_t position : narrow) narrow_work += work_of(*first_, first_->node(position));
    results.narrow_nodes = std::ssize(narrow);
    results.narrow_work = narrow_work > 0 ? narrow_work / (narrow_work + wide_work) : 0;
    results.casts = std::ranges::count_if(revision.graph.nodes,
                                          [](const Node& node) { return traits::cast_type(node).has_value(); });
    results.trials = trials_.count();
    if (const auto cramped = ranges_.without_room()) report_.notes.emplace_back(FixFact{*cramped});
  }

  Finding repaired(const Selection& selection, const TrialResult& worst, const FixResults& results) {
    Finding finding{selection.kept().empty() && results.clamped.empty() ? Cause::consistent : Cause::repaired};
    for (const std::size_t position : selection.kept()) finding.nodes.push_back(first_->node(position).name);
    fix_facts::Converted converted{.original = model_.path,
                                   .written = request_.output,
                                   .input_count = is_made_up() ? 0 : std::ssize(samples_),
                                   .like = like_,
                                   .worst = worst.error,
                                   .level = worst.level,
                                   .margin = worst.margin,
                                   .has_full_margin = worst.margin >= trials_.full_margin(),
                                   .loaded_by = results.loaded_by};
    if (!selection.kept().empty()) {
      // The control: without the kept nodes, does it fail?
      converted.all_narrow = selection.plain().error;
      if (!selection.plain().passes()) finding.confirmed = true;
    }
    finding.facts.emplace_back(FixFact{converted});
    return finding;
  }

  bool is_made_up() const { return !request_.inputs.gives_any() && !model_.graph.inputs.empty(); }

  const FixRequest& request_;
  const std::optional<DeviceModel> like_;
  const Options& options_;
  const Model& model_;
  Report& report_;
  const std::vector<Sample> samples_;
  std::shared_ptr<const Truth> first_;
  Mixer mixer_;
  Ranges ranges_;
  Trials trials_;
  Loaders loaders_;
};

}  // namespace

Report fix(const FixRequest& request, const Options& options) {
  const Model model = read_model(request.model);
  if (model.format != ModelFormat::onnx)
    throw Error("{} is not an ONNX model. Give the one that it was made from.", model.path);
  { const StagedOutput writable(request.output); }
  Report report{"fix", request.model};
  Finding outcome = Repair(request, device_like(request.like), options, model, report).run();
  report.findings.push_back(std::move(outcome));
  decide(report);
  return report;
}

}  // namespace whydiff
