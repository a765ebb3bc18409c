#include "commands/compare/model_comparison.h"

#include <algorithm>
#include <array>
#include <memory>

#include "causes/assumed_input.h"
#include "causes/input_mismatch.h"
#include "commands/compare/bound_dump.h"
#include "commands/compare/dump_agreement.h"
#include "commands/compare/dumped_flow.h"
#include "core/error.h"
#include "findings/facts/compare.h"
#include "findings/rows.h"
#include "ir/onnx/edited.h"
#include "ir/origin.h"
#include "judge/judge.h"
#include "judge/live_side.h"
#include "judge/scopes.h"
#include "judge/unseen.h"
#include "onset/dump_advisor.h"

namespace whydiff {
namespace {

/// The first few tensors show whether the model was given the device's input.
constexpr std::size_t kTensorsToTry = 8;
/// The usual ones, other than the model's own.
constexpr std::array<Packing, 4> kPackings{{{false, formats::Layout::channels_last},
                                            {true, formats::Layout::plain},
                                            {true, formats::Layout::channels_last},
                                            {false, formats::Layout::channels_first}}};

/// The model's outputs; and in place of those that were not dumped, the last tensors before them that were.
void take_outputs(const Truth& truth, Side& side) {
  const auto is_dumped = [&](const std::string& name) { return side.tensors.contains(name); };
  Names goals = names_of(truth.model.graph.outputs);
  for (const std::size_t position : truth.edges.nodes_behind(goals, is_dumped)) {
    for (const std::string& name : truth.node(position).reads()) {
      if (truth.edges.producer(name) && !truth.edges.is_constant(name) && side.which == WrongSide::target)
        goals.push_back(name);
    }
  }
  for (const std::string& goal : goals) {
    if (is_dumped(goal)) side.outputs[goal] = load(side.tensors, goal);
  }
}

/// A side's tensors in the model's order, with the roles that it gives them.
Described in_model_order(const Side& side, const Truth& truth) {
  TensorSource source{side.identity.label, {}, true, true, side.identity.precision};
  const Names names = activations_of(truth.model.graph);
  const std::map<std::string, std::int64_t> indexes = indexes_of(truth.model);
  for (std::int64_t i = 0; i < std::ssize(names); ++i) {
    if (!side.tensors.contains(names[i])) continue;
    TensorEntry& entry = source.entries.emplace_back(side.tensors.at(names[i]));
    entry.name = names[i];
    entry.index = entry.index.value_or(indexes.at(names[i]));
    entry.role = side.outputs.contains(names[i])  ? Role::output
                 : truth.edges.producer(names[i]) ? Role::intermediate
                                                  : Role::input;
  }
  return {source};
}

class ModelComparison {
 public:
  ModelComparison(const CompareRequest& request, const Model& model, const Model* twin, const Described& reference,
                  const Described& target, const Options& options, std::size_t shown, RunPlace place)
      : model_(model),
        twin_(twin),
        options_(options),
        shown_(shown),
        report_{"compare", request.model},
        reference_(WrongSide::reference, reference, model, shown, report_),
        target_(WrongSide::target, target, twin != nullptr ? *twin : model, shown, report_),
        spill_(options.memory) {
    InputRequest inputs = request.inputs;
    inputs.images.may_resize = false;
    if (!inputs.gives_any()) return;
    const std::vector<Sample> samples = gather_samples(model, inputs, report_.notes);
    if (samples.size() > 1 && samples.size() != place.count) {
      throw Error("--input holds several samples ({}), and the dumps {}. Give one for each.", samples.size(),
                  counted(place.count, "run"));
    }
    if (samples.size() > 1) report_.notes.emplace_back(CompareFact{compare_facts::SamplesPairedWithRuns{}});
    given_ = samples[samples.size() > 1 ? place.number : 0].load(model);
    for (const auto& [name, tensor] : given_) {
      if (reference_.shows_layout(name)) {
        report_.notes.emplace_back(CompareFact{compare_facts::GivenInputUnused{name}});
      }
      if (!reference_.has(name) && !target_.has(name)) only_given_.push_back(name);
      reference_.add(name, tensor);
    }
  }

  /// The model and its twin, flattened for this run.
  std::pair<Model, std::optional<Model>> opened(Facts& notes) {
    settle_input_layout();
    const DumpedRun reference{WrongSide::reference, reference_.fitted()};
    const DumpedRun target{WrongSide::target, target_.fitted()};
    if (twin_ == nullptr) return {opened_for(*truth_, {reference, target}, options_, notes), std::nullopt};
    return {opened_for(*truth_, {reference}, options_, notes), opened_for(*twin_truth_, {target}, options_, notes)};
  }

  Report compare() {
    settle_input_layout();
    settle_stand_ins();
    const Names misfed = check_inputs();
    // With different inputs there is no one truth, and the target's operators are the ones in question.
    const bool same_inputs = report_.findings.empty();
    if (twin_ == nullptr) draws_ = draws_in(target_.fitted(), *truth_);
    if (!same_inputs || !draws_.empty()) compute_truth(same_inputs ? Recording{} : target_.fitted());
    settle_draws(draws_, reference_.fitted(), *truth_, report_.notes);
    if (!draws_.empty()) {
      check_draws({WrongSide::target, target_.fitted()}, target_.is_coarse(), *truth_, report_.findings);
      check_draws({WrongSide::reference, reference_.fitted()}, reference_.is_coarse(), *truth_, report_.findings);
    }

    Names unreadable;
    Truth& truth = *truth_;
    Truth& target_truth = twin_truth_ ? *twin_truth_ : truth;
    Side reference = reference_.side(truth, {}, unreadable, report_);
    Side target = target_.side(target_truth, misfed, unreadable, report_);
    if (options_.precision) target.identity.precision = options_.precision;
    // Beside the steps of an integer device, the digits that a dump loses are nothing.
    const bool is_coarse = twin_ == nullptr && (reference_.is_coarse() || target_.is_coarse());
    const bool is_integer = is_coarse && !options_.precision && stores_integers(truth, target.tensors);
    if (is_integer) target.identity.arithmetic = DeviceModel{Number::i8};
    reference.is_coarse = is_integer && reference_.is_coarse();
    if (is_coarse && !is_integer) {
      advise_without_replay(reference, target);
    } else {
      complete(reference, truth, same_inputs);
      complete(target, target_truth, same_inputs);
      judge({reference, truth}, {target, target_truth}, options_, spill_, report_);
      reproduce_first({reference, truth}, {target, target_truth}, options_, report_);
      doubt_shared_faults(truth, only_given_, report_);
    }
    report_unreadable(unreadable, report_);
    return std::move(report_);
  }

 private:
  /// A file that shows its layout counts for more than a flat one, and the reference's for more than the target's.
  std::optional<Tensor> input_for(const ValueInfo& input) const {
    const bool reference_shows = reference_.shows_layout(input.name);
    if (!reference_shows && given_.contains(input.name)) {
      return converted(given_.at(input.name), input.dtype.value_or(given_.at(input.name).dtype()));
    }
    const bool target_first = !reference_shows && target_.shows_layout(input.name);
    std::optional<Tensor> tensor = (target_first ? target_ : reference_).input(input, flat_layout_);
    return tensor ? tensor : (target_first ? reference_ : target_).input(input, flat_layout_);
  }

  /// Runs the models on exact, on the `preferred` inputs where those fit, and fits the dumps to the results.
  void compute_truth(const Recording& preferred = {}) {
    const auto run = [&](const Model& model, const Recording& stand_ins) {
      TensorMap inputs;
      for (const ValueInfo& input : model.graph.inputs) {
        std::optional<Tensor> tensor =
            preferred.contains(input.name) ? usable_input(preferred.at(input.name), input, {}) : std::nullopt;
        if (!tensor) tensor = input_for(input);
        if (tensor) inputs[input.name] = *tensor;
      }
      return std::make_unique<Truth>(model, inputs, stand_ins, spill_, options_.timeout);
    };
    truth_.reset();
    twin_truth_.reset();
    spill_ = Spill(options_.memory);
    Recording stand_ins = draws_;
    stand_ins.merge(reference_.stand_ins(packing_));
    truth_ = run(model_, stand_ins);
    if (twin_ != nullptr) twin_truth_ = run(*twin_, {});
    if (preferred.empty()) reference_.fit(*truth_);
    target_.fit(twin_truth_ ? *twin_truth_ : *truth_);
  }

  /// An image that both dumps have only as a flat file is in the layout that gives the reference's later tensors.
  void settle_input_layout() {
    compute_truth();
    const auto is_flat_image = [&](const ValueInfo& input) {
      return truth_->facts.contains(input.name) && formats::squeezed(truth_->facts.at(input.name).shape).size() >= 3 &&
             !given_.contains(input.name) && !reference_.shows_layout(input.name) && !target_.shows_layout(input.name);
    };
    // A wrong type then gives another extent, and no error.
    const auto has_guessed_size = [&](const ValueInfo& input) {
      const auto is_dynamic = [](const Dimension& axis) { return axis.extent < 0; };
      return truth_->facts.contains(input.name) && !reference_.has_typed(input.name) &&
             !target_.has_typed(input.name) && !given_.contains(input.name) &&
             (!input.dimensions || std::ranges::any_of(*input.dimensions, is_dynamic));
    };
    const auto input = std::ranges::find_if(model_.graph.inputs, is_flat_image);
    const auto explains_reference = [&] {
      return agreeing(*truth_, truth_->tensors, reference_.fitted(), kTensorsToTry, options_) > 0;
    };
    if (input == model_.graph.inputs.end()) {
      const auto guessed = std::ranges::find_if(model_.graph.inputs, has_guessed_size);
      if (guessed == model_.graph.inputs.end()) return;
      // Operators that only move values agree in any type, so all must.
      const Recording reference = reference_.fitted();
      const std::size_t due =
          std::max<std::size_t>(agreeing(*truth_, reference, reference, kTensorsToTry, options_), 1);
      if (agreeing(*truth_, truth_->tensors, reference, kTensorsToTry, options_) >= due) return;
      throw Error(
          "the dumps hold the input \"{}\" with no header, and as {} it does not give the reference's tensors. Give "
          "its type with --dtype or --map, or the input with --input, as an npy file.",
          guessed->name, shape_text(truth_->facts.at(guessed->name).shape));
    }
    if (explains_reference()) return;
    for (const formats::Layout layout : {formats::Layout::channels_last, formats::Layout::channels_first}) {
      flat_layout_ = layout;
      compute_truth();
      if (explains_reference()) return;
    }
    throw Error(
        "the dumps hold the input \"{}\" as a flat file, and its layout is unknown: neither NCHW nor NHWC gives the "
        "reference's tensors. Give it with --input, as an npy file.",
        input->name);
  }

  /// Where exact lacks an input or an operator, it goes on from the reference's tensor. That is read in the packing
  /// under which the later ones follow from it.
  void settle_stand_ins() {
    bool lacks_input = false;
    for (const ValueInfo& input : model_.graph.inputs) {
      if (truth_->tensors.contains(input.name)) continue;
      lacks_input = true;
      report_.notes.emplace_back(CompareFact{compare_facts::InputMissing{input.name}});
    }
    const auto has_stand_in = [&](const auto& failure) {
      const Names& outputs = truth_->node(failure.first).outputs;
      return std::ranges::any_of(outputs, [&](const std::string& name) { return reference_.shows_layout(name); });
    };
    if (std::ranges::none_of(truth_->failures, has_stand_in)) return;
    Unexplained fewest = count_unexplained(*truth_, reference_.fitted(), options_);
    // An operator that exact lacks is refused in every packing.
    if (!lacks_input && fewest.differences == 0) return;
    Packing best;
    for (const Packing& packing : kPackings) {
      if (fewest == Unexplained{}) return;
      packing_ = packing;
      compute_truth();
      const Unexplained unexplained = count_unexplained(*truth_, reference_.fitted(), options_);
      if (unexplained < fewest) std::tie(fewest, best) = std::pair(unexplained, packing);
    }
    packing_ = best;
    compute_truth();
  }

  /// Returns the inputs that the target was fed in the wrong layout.
  Names check_inputs() {
    const Recording reference = reference_.fitted();
    const Recording target = target_.fitted();
    const bool outputs_fail = std::ranges::any_of(model_.graph.outputs, [&](const ValueInfo& output) {
      return !agree(reference, target, output.name, options_).value_or(true);
    });
    Names misfed;
    for (const ValueInfo& input : model_.graph.inputs) {
      if (!reference.contains(input.name) || !target.contains(input.name)) continue;
      std::optional<Tensor> fed = target_.oddly_laid_out(input.name);
      if (!outputs_fail || reference_.oddly_laid_out(input.name)) fed.reset();
      if (fed && agreeing(*truth_, reference, target, 1, options_) > 0) fed.reset();
      auto finding = find_input_mismatch(load(reference, input.name), fed ? *fed : load(target, input.name),
                                         options_.requirement, outputs_fail);
      if (!finding) continue;
      if (fed) misfed.push_back(input.name);
      finding->tensor = input.name;
      report_.findings.push_back(std::move(*finding));
    }
    return misfed;
  }

  void complete(Side& side, const Truth& truth, bool same_inputs) const {
    for (const ValueInfo& input : truth.model.graph.inputs) {
      if (side.tensors.contains(input.name) || !truth.tensors.contains(input.name) || !same_inputs) continue;
      side.tensors[input.name] = truth.tensors.at(input.name);
      if (!given_.empty()) side.tensors[input.name].origin = kGivenOrigin;
      // Unless the reference follows from what was given, it is that which is in doubt.
      if (given_.empty() || agreeing(*truth_, truth_->tensors, reference_.fitted(), 1, options_) > 0) {
        side.assumed_inputs.push_back(input.name);
      }
    }
    take_outputs(truth, side);
    choose_outputs(options_.output_nodes, as_filed(truth.model).graph, side);
  }

  /// Every operator would seem wrong, so the model gives only names, layouts and the order.
  void advise_without_replay(Side& reference, Side& target) {
    complete(reference, *truth_, false);
    complete(target, *truth_, false);
    Options options = options_;
    options.input_nodes = options.output_nodes = {};
    Report advice = advise(in_model_order(reference, *truth_), in_model_order(target, *truth_), options, {shown_});
    if (!report_.findings.empty()) advice.findings = report_.findings;
    if (auto gap = advice.verdict() == Verdict::pass ? find_unreplayed(advice, reference, target) : std::nullopt) {
      advice.findings.push_back(std::move(*gap));
    }
    decide(advice);
    advice.notes.insert(advice.notes.begin(), report_.notes.begin(), report_.notes.end());
    for (const auto names : {&Report::unpaired_reference, &Report::unpaired_target}) {
      (advice.*names).insert((advice.*names).begin(), (report_.*names).begin(), (report_.*names).end());
    }
    for (Finding& finding : advice.findings) {
      if (const auto node = truth_->edges.producer(finding.tensor)) finding.nodes = {shown_name(truth_->node(*node))};
    }
    for (TensorRow& row : advice.tensors) row.is_inner = row.role == Role::output && !truth_->edges.is_output(row.name);
    advice.model = report_.model;
    advice.notes.emplace_back(CompareFact{compare_facts::TooCoarseToReplay{}});
    report_ = std::move(advice);
  }

  const Model& model_;
  const Model* twin_;
  const Options& options_;
  std::size_t shown_;
  Report report_;
  BoundDump reference_;
  BoundDump target_;
  Spill spill_;
  /// By `--input`.
  TensorMap given_;
  /// Of those, the ones that neither dump has.
  Names only_given_;
  std::optional<formats::Layout> flat_layout_;
  /// Of the reference's tensors, where they stand in for true values.
  Packing packing_;
  /// The target's, which the truth follows from.
  Recording draws_;
  std::unique_ptr<Truth> truth_;
  std::unique_ptr<Truth> twin_truth_;
};

}  // namespace

Report compare_with_model(const CompareRequest& request, const Model& model, const Model* twin,
                          const Described& reference, const Described& target, const Options& options,
                          std::size_t shown, RunPlace place) {
  const auto comparison = [&](const Model& own, const Model* other) {
    return ModelComparison(request, own, other, reference, target, options, shown, place);
  };
  if (!has_control_flow(model) && (twin == nullptr || !has_control_flow(*twin)))
    return comparison(model, twin).compare();
  Facts notes;
  const auto [flat, flat_twin] = comparison(model, twin).opened(notes);
  Report report = comparison(flat, flat_twin ? &*flat_twin : nullptr).compare();
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  return report;
}

}  // namespace whydiff
