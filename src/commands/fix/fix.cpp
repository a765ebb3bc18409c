#include "commands/fix/fix.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "commands/fix/loading.h"
#include "commands/fix/own_casts.h"
#include "commands/fix/pieces.h"
#include "commands/fix/ranking.h"
#include "commands/fix/selection.h"
#include "core/error.h"
#include "device/mixed_types.h"
#include "findings/verdict.h"
#include "ir/read_model.h"
#include "metrics/metrics.h"
#include "platform/output.h"
#include "trace/domains.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;

class Repair {
 public:
  Repair(const FixRequest& request, const Options& options, const Model& model, Report& report)
      : request_(request),
        options_(options),
        model_(model),
        report_(report),
        samples_(usable_samples(model, request.inputs, options.timeout, report.notes)),
        first_(run_exactly(0)),
        mixer_(*first_),
        ranges_(mixer_, *first_),
        trials_(model, options),
        loaders_(model, options.timeout, report.notes) {}

  Finding run() {
    if (std::optional<Finding> obstacle = study_samples()) return *obstacle;
    loaders_.find_unsupported(mixer_);
    Selection selection(model_.graph, mixer_, ranges_, trials_, [&](std::size_t sample) { return truth_of(sample); });
    if (const TrialResult best = selection.search(); !best.passes()) {
      return unrepairable(best, "Even with every node in f32, the model misses the requirement on " + best.text + ".",
                          "Loosen the requirement. If the inputs or outputs are f16 and cannot hold the values, export "
                          "the model in f32 and convert that.");
    }
    auto results = std::make_shared<FixResults>(FixResults{request_.output});
    Revision revision = mixer_.mixed(selection.kept(), &results->clamped);
    mark(revision);
    StagedOutput output(request_.output);
    const std::string name = fs::weakly_canonical(request_.output).filename();
    const Model written = read_model(write_revision(model_, revision, output, name));
    const TrialResult worst = trials_.verify(written);
    const std::optional<Names> runtimes = loaders_.load(written);
    if (!worst.passes() || !runtimes) {
      throw Error("the converted model failed its last check, so nothing was written. {}",
                  worst.passes() ? loaders_.refusal() : as_sentence(worst.text));
    }
    results->loaded_by = *runtimes;
    describe(selection, revision, *results);
    output.commit_members();
    report_.fix = results;
    if (is_made_up()) {
      report_.findings.push_back(unmeasured_finding(
          Gap::inputs, "", "The nodes were chosen on a made-up input. Real ones may be far larger, and overflow.",
          "Convert it again with real inputs, and several: --input FILE or --input FOLDER."));
    }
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
        std::string problem = truth->random_tensors.contains(name) ? "it depends on random numbers"
                              : !truth->tensors.contains(name)     ? "it is not a numeric tensor"
                                                                   : "";
        if (problem.empty()) {
          const Tensor& tensor = expected[name] = load(truth->tensors, name);
          if (tensor.size() > 0 && measure(tensor, tensor).finite_count == 0) problem = "it is all NaN or Inf in f64";
        }
        if (problem.empty()) continue;
        report_.headline = "nothing was written";
        return unmeasured_finding(
            Gap::reference, name, fmt::format("Output \"{}\" cannot verify a conversion: {}.", name, problem),
            "Export the model in inference mode, with tensors as outputs, and give it real inputs.");
      }
      ranges_.add_sample(*truth);
      expected.merge(pieces_of_outputs(mixer_, *truth));
      trials_.add_sample(samples_[sample], std::move(expected));
    }
    const Names casts = harmful_casts(*first_, ranges_, trials_);
    if (casts.empty()) return std::nullopt;
    report_.headline = "nothing was written";
    Finding finding = unmeasured_finding(
        Gap::reference, "",
        "The model's own Casts to f16 overflow, and that changes its outputs, so they cannot verify a conversion.",
        "Give the f32 model that this one was converted from.");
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
    if (!unnamed.empty()) {
      report_.notes.push_back(
          fmt::format("A converter knows nodes by name, and these have none in the model: {}.", listed(unnamed, 3)));
    }
    NodeList narrow = mixer_.choices();
    std::erase_if(narrow, [&](std::size_t position) { return kept.contains(position); });
    double narrow_work = 0;
    for (const std::size_t position : narrow) narrow_work += work_of(*first_, first_->node(position));
    results.narrow_nodes = std::ssize(narrow);
    results.narrow_work = narrow_work > 0 ? narrow_work / (narrow_work + wide_work) : 0;
    results.casts = std::ranges::count(revision.graph.nodes, "Cast", &Node::op_type);
    results.trials = trials_.count();
    if (std::string note = ranges_.headroom_note(); !note.empty()) report_.notes.push_back(std::move(note));
  }

  Finding unrepairable(const TrialResult& best, std::string summary, std::string advice) {
    report_.headline = "no choice of nodes meets the requirement, so nothing was written";
    Finding finding{Cause::unrepairable, {}, best.output};
    finding.summary = std::move(summary);
    finding.advice = std::move(advice);
    return finding;
  }

  Finding repaired(const Selection& selection, const TrialResult& worst, const FixResults& results) {
    Finding finding{selection.kept().empty() && results.clamped.empty() ? Cause::consistent : Cause::repaired};
    for (const std::size_t position : selection.kept()) finding.nodes.push_back(first_->node(position).name);
    // Rounded down, so that 100% means all of it.
    report_.headline = fmt::format("wrote {}, with {} kept in f32 and {:g}% of the work in f16", request_.output,
                                   counted(finding.nodes.size(), "node"), std::floor(results.narrow_work * 1000) / 10);
    if (is_made_up()) report_.headline += ", but no real input has checked it";
    finding.summary = fmt::format("With true f16 storage, the written file meets the requirement on {}. At worst, {}.",
                                  is_made_up() ? "a made-up input" : counted(samples_.size(), "input"), worst.text);
    if (!selection.kept().empty()) {
      // The control: without the kept nodes, does it fail?
      const TrialResult& plain = selection.plain();
      if (!plain.passes()) finding.confirmed = true;
      finding.details.push_back(plain.passes() ? fmt::format("All in f16, it meets the requirement too, with {}. The "
                                                             "nodes are kept for the sake of other inputs.",
                                                             plain.text)
                                               : fmt::format("All in f16, it fails on {}.", plain.text));
    }
    if (worst.margin < trials_.full_margin()) {
      finding.details.emplace_back(
          "Even with every node in f32 it comes near the requirement, so other inputs may miss it.");
    }
    if (!results.loaded_by.empty())
      finding.details.push_back(fmt::format("It loads on {}.", joined(results.loaded_by, " and ")));
    finding.evidence.push_back({"relative_l2", worst.level});
    finding.evidence.push_back({"margin", worst.margin});
    finding.advice = fmt::format("Check it on the device with `whydiff run {} --target-model {} --target SPEC`.",
                                 model_.path, request_.output);
    return finding;
  }

  bool is_made_up() const { return !request_.inputs.gives_any() && !model_.graph.inputs.empty(); }

  const FixRequest& request_;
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
  Finding outcome = Repair(request, options, model, report).run();
  report.findings.push_back(std::move(outcome));
  decide(report);
  return report;
}

}  // namespace whydiff
