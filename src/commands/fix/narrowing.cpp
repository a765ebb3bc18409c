#include "commands/fix/narrowing.h"

#include <algorithm>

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

namespace whydiff {
namespace {

/// The written model must hold its constants in range by itself, so no toolchain is relied on to clamp them.
DeviceModel without_help(DeviceModel device) {
  device.constants = LargeConstants::overflow;
  // Nor can the device keep digits of a weight that the file does not have.
  if (device.weights == Number::f32 || device.weights == Number::f64) device.weights.reset();
  return device;
}

std::optional<DeviceModel> device_like(const FixRequest& request) {
  if (!request.like) return std::nullopt;
  const DeviceModel device = device_in_report(*request.like);
  const bool is_narrow = device.storage == Number::f16 || device.storage == Number::bf16;
  if (request.precision ? device.storage == number_of(*request.precision) : is_narrow) return device;
  const std::string_view wanted = request.precision ? name_of(*request.precision) : "f16 or bf16";
  throw Error(
      "the target in {0} stores {1}, and fix converts only to {2}. Give the report of a run in {2}, or leave out "
      "--like.",
      *request.like, name_of(device.storage), wanted);
}

class Repair {
 public:
  Repair(const FixRequest& request, const Model& model, const std::vector<Sample>& samples, const Split& split,
         const Options& options, Report& report)
      : request_(request),
        like_(device_like(request)),
        options_(options),
        model_(model),
        report_(report),
        samples_(samples),
        split_(split),
        first_(run_exactly(split.fitted[0])),
        mixer_(*first_, without_help(like_.value_or(DeviceModel{number_of(request.precision.value_or(DType::f16))}))),
        ranges_(mixer_, *first_),
        trials_(model, mixer_.device(), options, samples.size() > 1),
        loaders_(model, options.timeout, report.notes) {}

  /// The finding, or the error of a sample that was held back.
  std::variant<Finding, OutputError> run() {
    if (std::optional<Finding> obstacle = study(split_.fitted, ranges_, trials_)) return *obstacle;
    // Few of a CPU's kernels take bf16, which says nothing of the device's.
    if (mixer_.narrow() == DType::f16) loaders_.find_unsupported(mixer_);
    Selection selection(model_.graph, mixer_, ranges_, trials_,
                        [&](std::size_t sample) { return truth_of(split_.fitted[sample]); });
    if (const TrialResult best = selection.search(); !best.passes()) {
      Finding finding{Cause::unrepairable, {}, best.error.tensor};
      finding.facts.emplace_back(FixFact{fix_facts::Unrepairable{best.error}});
      return finding;
    }
    auto results = std::make_shared<FixResults>(FixResults{request_.output, mixer_.narrow()});
    Revision revision = mixer_.mixed(selection.kept(), &results->clamped);
    mark(revision);
    StagedOutput output(request_.output);
    const std::string name = resolved_path(request_.output).filename().string();
    const Model written = read_model(write_revision(model_, revision, output, name));
    TrialResult worst = trials_.verify(written);
    if (worst.passes() && !split_.held_back.empty()) {
      Ranges wider = ranges_;
      Trials held_back(model_, mixer_.device(), options_, true);
      if (std::optional<Finding> obstacle = study(split_.held_back, wider, held_back)) return *obstacle;
      worst = held_back.verify(written);
      if (!worst.passes() || strains_another_node(wider, selection.kept())) return worst.error;
    }
    const std::optional<Names> runtimes =
        mixer_.narrow() == DType::f16 ? loaders_.load(written) : loaders_.load_where_possible(written);
    if (!worst.passes() || !runtimes) {
      throw Error("the converted model failed its last check, so nothing was written. {}",
                  worst.passes() ? loaders_.refusal()
                                 : fmt::format("It misses the requirement on \"{}\".", worst.error.tensor));
    }
    results->loaded_by = *runtimes;
    results->like = like_;
    results->samples = split_.counts();
    describe(selection, revision, *results);
    output.commit_members();
    report_.fix = results;
    return repaired(selection, worst, *results);
  }

 private:
  std::shared_ptr<const Truth> truth_of(std::size_t sample) const {
    return sample == split_.fitted[0] ? first_ : run_exactly(sample);
  }

  /// These inputs may forgive a value that is out of range, or near it, and others not.
  bool strains_another_node(const Ranges& wider, const NodeSet& kept) const {
    return std::ranges::any_of(mixer_.choices(), [&](std::size_t position) {
      const bool was_weighed = ranges_.constant_behind(position) && wider.constant_behind(position);
      return !kept.contains(position) && wider.trouble_at(position) && !was_weighed;
    });
  }

  std::shared_ptr<const Truth> run_exactly(std::size_t sample) const {
    Spill spill(options_.memory / 2);
    auto truth = std::make_shared<Truth>(model_, samples_[sample].load(model_), Recording{}, spill, options_.timeout);
    for (const std::size_t position : truth->edges.nodes_behind(names_of(model_.graph.outputs))) {
      if (!truth->failures.contains(position)) continue;
      throw Error(
          "whydiff's float64 evaluator (exact) cannot run node \"{}\" of {}, so a conversion cannot be verified: {}",
          truth->node(position).name, model_.path, as_sentence(truth->failures.at(position)));
    }
    return truth;
  }

  /// Gives a finding if the outputs cannot show whether a conversion is right.
  std::optional<Finding> study(const std::vector<std::size_t>& samples, Ranges& ranges, Trials& trials) {
    for (const std::size_t sample : samples) {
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
      ranges.add_sample(*truth, options_.timeout);
      expected.merge(pieces_of_outputs(mixer_, *truth));
      trials.add_sample(samples_[sample], std::move(expected));
    }
    const Names casts = harmful_casts(*first_, ranges, trials);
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
                                   .precision = mixer_.narrow(),
                                   .samples = is_made_up() ? SampleCounts{} : split_.counts(),
                                   .like = like_,
                                   .worst = worst.error,
                                   .level = worst.level,
                                   .margin = worst.margin,
                                   .has_full_margin = selection.has_full_margin(),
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
  const std::vector<Sample>& samples_;
  const Split& split_;
  std::shared_ptr<const Truth> first_;
  Mixer mixer_;
  Ranges ranges_;
  Trials trials_;
  Loaders loaders_;
};

}  // namespace

std::optional<OutputError> narrow(const FixRequest& request, const Model& model, const std::vector<Sample>& samples,
                                  const Split& split, const Options& options, Report& report) {
  std::variant<Finding, OutputError> outcome = Repair(request, model, samples, split, options, report).run();
  if (const auto* miss = std::get_if<OutputError>(&outcome)) return *miss;
  report.findings.push_back(std::get<Finding>(std::move(outcome)));
  return std::nullopt;
}

}  // namespace whydiff
