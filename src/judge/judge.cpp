#include "judge/judge.h"

#include <algorithm>

#include "causes/causes.h"
#include "core/error.h"
#include "findings/add_closeup.h"
#include "findings/facts/flow.h"
#include "findings/facts/judge.h"
#include "findings/instances.h"
#include "findings/rows.h"
#include "ir/onnx/labels.h"
#include "ir/origin.h"
#include "judge/coverage.h"
#include "judge/integer_kernels.h"
#include "judge/mixed_run.h"
#include "judge/open_points.h"
#include "judge/own_draws.h"
#include "judge/scopes.h"
#include "judge/unseen.h"
#include "metrics/alike.h"
#include "metrics/output.h"
#include "reproducer/reproducer.h"
#include "trace/quantized_groups.h"
#include "twins/conversion.h"

namespace whydiff {
namespace {

using namespace judge_facts;

class Judge {
 public:
  Judge(const Party& reference, const Party& target, const Options& options, Spill& spill, Report& report)
      : reference_(reference),
        target_(target),
        truth_(reference.truth),
        options_(options),
        spill_(spill),
        report_(report) {
    if (&target.truth == &truth_) return;
    twin_.emplace(truth_.model.graph, target.truth.model.graph);
    report.target_model = target.truth.model.path;
  }

  void judge() {
    // A reference with draws of its own is judged only operator by operator after them.
    const NameSet drawn_otherwise = after_other_draws(truth_, reference_.side.tensors);
    std::erase_if(reference_.side.outputs, [&](const auto& output) { return drawn_otherwise.contains(output.first); });
    find_disputes();
    std::vector<Finding> conversion;
    Names to_explain = has(Cause::input_mismatch) ? Names{} : disputed_;
    if (twin_) blame_random_twin(to_explain);
    if (twin_) conversion = explain_conversion(*twin_, to_explain);
    for (std::size_t i = 0; i < report_.findings.size(); ++i) findings_at_.emplace(report_.findings[i].tensor, i);
    examine(target_, reference_, to_explain);
    examine(reference_, target_, to_explain);
    std::ranges::move(conversion, std::back_inserter(report_.findings));
    for (const std::string& name : drawn_otherwise) {
      if (truth_.tensors.contains(name) && target_.side.tensors.contains(name))
        reference_.side.tensors[name] = truth_.tensors.at(name);
    }
    fill_rows();
    conclude();
    if (!drawn_otherwise.empty() && report_.findings.front().cause == Cause::consistent)
      report_.findings.front().facts.emplace_back(FlowFact{flow_facts::HeldAgainstExact{}});
    add_closeup([&](std::size_t row) { return entries_[row]; }, &truth_.model.graph, options_, report_);
  }

 private:
  bool has(Cause cause) const { return std::ranges::count(report_.findings, cause, &Finding::cause) > 0; }
  bool has_failed() const { return report_.verdict() == Verdict::fail; }

  /// The reference model's name for an output of this party.
  std::string common_name(const Party& party, const std::string& output) const {
    return twin_ && &party.truth != &truth_ && party.truth.edges.is_output(output) ? twin_->original_output(output)
                                                                                   : output;
  }
  bool passes(const Tensor& expected, const Tensor& got) const {
    const std::optional<Metrics> metrics = measure_output(expected, got);
    return metrics && options_.requirement.met_by(*metrics);
  }

  void find_disputes() {
    for (const auto& [name, tensor] : target_.side.outputs) {
      const std::string goal = common_name(target_, name);
      // A reference dump may lack a tensor that exact has.
      if (!reference_.side.outputs.contains(goal) && truth_.tensors.contains(goal))
        expected_[goal] = load(truth_.tensors, goal);
      if (reference_.side.outputs.contains(goal)) expected_[goal] = reference_.side.outputs.at(goal);
      if (!expected_.contains(goal)) continue;
      got_[goal] = tensor;
      const bool is_unsteady =
          truth_.random_tensors.contains(goal) || std::ranges::count(reference_.side.unsteady, goal) > 0;
      if (!is_unsteady && !passes(expected_[goal], tensor)) disputed_.push_back(goal);
    }
  }

  /// A twin that draws random numbers where its original does not, as when Dropout was left in training mode.
  void blame_random_twin(Names& goals) {
    const Truth& twin = target_.truth;
    Names random;
    for (const auto& [name, tensor] : target_.side.outputs) {
      const std::string goal = common_name(target_, name);
      if (!twin.random_tensors.contains(name) || truth_.random_tensors.contains(goal) || !expected_.contains(goal))
        continue;
      if (level_between(expected_.at(goal), tensor) > kApproximationRoundoff) random.push_back(goal);
      std::erase(goals, goal);
    }
    if (random.empty()) return;
    Finding finding{Cause::nondeterministic, twin.node_names(twin.random_nodes), random.front()};
    finding.wrong_side = WrongSide::target;
    finding.facts = {JudgeFact{RandomOutputs{random, twin.model.path}}};
    report_.findings.push_back(finding);
  }

  /// Takes the goals that the conversion itself spoils out of `goals`.
  std::vector<Finding> explain_conversion(const Twin& twin, Names& goals) {
    const Recording converted = twin.renamed(target_.truth.tensors);
    Names spoiled;
    std::erase_if(goals, [&](const std::string& goal) {
      if (!converted.contains(goal) || !truth_.tensors.contains(goal) ||
          passes(load(truth_.tensors, goal), load(converted, goal)))
        return false;
      spoiled.push_back(goal);
      return true;
    });
    return whydiff::explain_conversion(twin, truth_, target_.truth, spoiled, options_, spill_);
  }

  void examine(Party& party, const Party& other, const Names& to_explain) {
    Side& side = party.side;
    if (side.is_exact() || side.is_coarse) return;
    ReplayedSide replayed(party.truth, side, options_, spill_);
    set_aside_moved_steps(replayed);
    const NameSet unexplained(to_explain.begin(), to_explain.end());
    Names disputed;
    for (const auto& [name, tensor] : side.outputs) {
      if (party.truth.random_tensors.contains(name)) continue;
      replayed.goals.push_back(name);
      if (unexplained.contains(common_name(party, name)) && side.unsteady.empty()) disputed.push_back(name);
    }
    if (!has(Cause::input_mismatch)) replayed.failing = replayed.failing_in(side.outputs);
    for (const std::string& goal : open_points_.excuse(replayed, report_.notes)) {
      std::erase(disputed, goal);
      left_open_.insert(common_name(party, goal));
    }
    const NameSet failing(replayed.failing.begin(), replayed.failing.end());
    for (const std::string& goal : disputed) {
      // Each side may be near enough to the truth while the two are too far apart. Then the further one answers.
      const std::string common = common_name(party, goal);
      if (!party.truth.tensors.contains(goal) || failing.contains(goal)) continue;
      const Tensor truth = load(party.truth.tensors, goal);
      const Tensor& theirs = (&other.side == &reference_.side ? expected_ : got_).at(common);
      const double level = level_between(truth, side.outputs.at(goal));
      if (level <= level_between(truth, theirs) || !passes(truth, theirs)) continue;
      replayed.requirement = {options_.requirement.min_cosine,
                              std::min(level / 2, replayed.requirement.max_relative_l2)};
      replayed.failing.push_back(goal);
    }
    for (Finding& finding : find_causes(replayed, disputed)) add(std::move(finding));
    if (!unreplayed_ && (side.which == WrongSide::target || other.side.is_exact())) {
      unreplayed_ = find_unseen_on_device(replayed);
      if (!unreplayed_) unreplayed_ = find_unreplayed(replayed, twin_ ? Side{} : other.side);
    }
    if (side.which == WrongSide::target) {
      for (const Check& check : replayed.checks) {
        if (check.outcome != Check::Outcome::unchecked && !twin_) scores_[check.tensor] = check.score;
      }
    }
    report_coverage(replayed, side.which == WrongSide::target || other.side.is_exact(), report_);
  }

  /// One fault on both sides is one finding, and a device that disagrees with itself says more than one wrong result.
  void add(Finding finding) {
    const auto [first, last] = findings_at_.equal_range(finding.tensor);
    for (auto place = first; place != last && !finding.tensor.empty(); ++place) {
      Finding& earlier = report_.findings[place->second];
      if (earlier.cause == Cause::nondeterministic && finding.wrong_side == WrongSide::target) return;
      if (earlier.cause != finding.cause || earlier.wrong_side == finding.wrong_side) continue;
      if (tensors_of(instances_of(earlier)) != tensors_of(instances_of(finding))) continue;
      if (earlier.wrong_side && finding.wrong_side) earlier.wrong_side = WrongSide::both;
      return;
    }
    findings_at_.emplace(finding.tensor, report_.findings.size());
    report_.findings.push_back(std::move(finding));
  }

  void fill_rows() {
    const Recording target =
        twin_ ? twin_->renamed(with_dequantized(target_.truth, target_.side.tensors, spill_)) : target_.side.tensors;
    const NameSet in_groups = inside_quantized_groups(truth_.model);
    const Recording& reference = reference_.side.tensors;
    const std::map<std::string, std::int64_t> indexes = indexes_of(truth_.model);
    std::int64_t position = 0;
    for (const std::string& name : activations_of(truth_.model.graph)) {
      const std::int64_t index =
          target.contains(name) ? target.at(name).index.value_or(indexes.at(name)) : indexes.at(name);
      places_[name] = {position++, index};
      const bool decides = got_.contains(name);
      if (!decides && !(reference.contains(name) && target.contains(name))) {
        // An integer device never holds these, so none is missing.
        if (in_groups.contains(name)) continue;
        if (reference.contains(name)) report_.unpaired_reference.push_back(reference.at(name).name);
        if (target.contains(name)) report_.unpaired_target.push_back(target.at(name).name);
        continue;
      }
      TensorRow& row =
          report_.tensors.emplace_back(TensorRow{index, name, "", "", decides ? Role::output : Role::intermediate});
      if (const auto producer = truth_.edges.producer(name)) {
        row.node = shown_name(truth_.node(*producer));
        row.op_type = shown_type(truth_.node(*producer));
      } else if (!decides) {
        row.role = Role::input;
      }
      row.is_inner = decides && !truth_.edges.is_output(name);
      if (scores_.contains(name)) row.score = scores_.at(name);
      if (const auto& measured = target_.side.cleared.metrics; measured.contains(name)) {
        row.shape = truth_.facts.at(name).shape;
        row.metrics = measured.at(name);
        row.meets_requirement = true;
      }
      entries_.push_back(decides ? EntryPair{entry_of(name, expected_.at(name)), entry_of(name, got_.at(name))}
                                 : EntryPair{reference.at(name), target.at(name)});
    }
    measure_rows(entries_, options_, report_.tensors);
  }

  void report_unmeasured() {
    Names random;
    for (const auto& [goal, tensor] : got_) {
      if (truth_.random_tensors.contains(goal)) random.push_back(goal);
    }
    if (!random.empty()) {
      Finding finding = unmeasured_finding(Gap::reference, random.front(), JudgeFact{RandomOutputs{random}});
      finding.nodes = truth_.node_names(truth_.random_nodes);
      report_.findings.push_back(finding);
    }
    Names missing = options_.output_nodes.empty() ? names_of(truth_.model.graph.outputs) : Names{};
    std::erase_if(missing, [&](const std::string& name) { return got_.contains(name); });
    Names labels = label_outputs(truth_.model);
    std::erase_if(labels, [&](const std::string& name) { return std::erase(missing, name) == 0; });
    if (!labels.empty()) {
      report_.findings.push_back(
          unmeasured_finding(Gap::tensors, labels.front(), OpenFact{open_facts::LabelsUncompared{labels}}));
    }
    if (!missing.empty()) {
      report_.findings.push_back(
          unmeasured_finding(Gap::tensors, missing.front(), JudgeFact{OutputsMissing{missing, !target_.side.spec}}));
    }
    if (reference_.outside_domain || has_failed()) return;
    for (const TensorRow& row : report_.tensors) {
      if (row.role != Role::output || !row.metrics || !row.meets_requirement) continue;
      if (std::optional<Finding> own = find_nan_of_model(truth_, row)) {
        report_.findings.push_back(std::move(*own));
      } else if (is_all_nan(*row.metrics)) {
        report_.findings.push_back(unmeasured_finding(Gap::inputs, row.name, JudgeFact{VacuousOutput{*row.metrics}}));
      }
    }
  }

  /// Takes the outputs that differ only by legal answers out of the dispute.
  Names take_left_open() {
    Names open;
    std::ranges::copy_if(disputed_, std::back_inserter(open),
                         [&](const auto& goal) { return left_open_.contains(goal); });
    std::erase_if(disputed_, [&](const std::string& goal) { return left_open_.contains(goal); });
    return open;
  }

  void conclude() {
    if (const Names open = take_left_open(); !open.empty()) report_.findings.push_back(open_points_.finding_for(open));
    if (!disputed_.empty() && !has_failed()) {
      report_.findings.push_back(
          {.cause = Cause::divergence, .tensor = disputed_.front(), .facts = {JudgeFact{Unexplained{disputed_}}}});
    }
    if (reference_.outside_domain) doubt_made_up_inputs(truth_, *reference_.outside_domain, report_.findings);
    report_unmeasured();
    if (!has_failed()) {
      const std::optional<Finding> unjudged =
          twin_ ? find_unseen_in_twin(truth_, target_.truth, reference_.side, target_.side, report_.tensors)
                : find_self_judged(truth_, reference_.side, target_.side);
      for (auto gap : {unreplayed_, unjudged, find_unemulated(target_.truth, target_.side)}) {
        if (gap) report_.findings.push_back(std::move(*gap));
      }
    }
    for (Finding& finding : report_.findings) {
      if (places_.contains(finding.tensor)) finding.index = places_.at(finding.tensor).second;
      // A conversion's fault is told in the original's names.
      const bool is_twins = finding.wrong_side == WrongSide::target && finding.cause != Cause::conversion;
      const Truth& truth = is_twins ? target_.truth : truth_;
      const Side& side = finding.wrong_side == WrongSide::reference ? reference_.side : target_.side;
      add_scope(truth, side, finding);
      add_group_operators(truth, side, finding);
      add_providers(truth, side, finding);
    }
    std::ranges::stable_sort(report_.findings, {}, [&](const Finding& finding) {
      const auto place = places_.find(finding.tensor);
      // Legal errors that add up have no one place, and come after every fault that has.
      const bool is_diffuse = finding.cause == Cause::accumulated_rounding || finding.cause == Cause::quantization;
      return std::pair(is_diffuse, place == places_.end() ? 0 : place->second.first);
    });
    if (report_.findings.empty()) {
      std::vector<const TensorRow*> rows;
      for (const TensorRow& row : report_.tensors) {
        if (!truth_.random_tensors.contains(row.name)) rows.push_back(&row);
      }
      report_.findings.push_back(passing_finding(rows));
    }
    report_.reference = reference_.side.identity;
    report_.target = target_.side.identity;
    decide(report_);
    name_failing_parts(options_.requirement, report_);
  }

  Party reference_;
  Party target_;
  Truth& truth_;
  const Options& options_;
  Spill& spill_;
  Report& report_;
  std::optional<Twin> twin_;
  /// The tensors that decide the verdict, under the reference model's names.
  TensorMap expected_;
  TensorMap got_;
  Names disputed_;
  OpenPoints open_points_;
  /// The goals on which a side is far from exact only by its legal answers.
  NameSet left_open_;
  /// Positions among the findings, by tensor, until those are sorted.
  std::multimap<std::string, std::size_t> findings_at_;
  std::optional<Finding> unreplayed_;
  /// The tensors of the report's rows.
  std::vector<EntryPair> entries_;
  std::map<std::string, double> scores_;
  /// Each tensor's position in execution order, and its index in the report.
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> places_;
};

}  // namespace

void judge(const Party& reference, const Party& target, const Options& options, Spill& spill, Report& report) {
  Judge(reference, target, options, spill, report).judge();
}

void reproduce_first(const Party& reference, const Party& target, const Options& options, Report& report) {
  if (options.reproducer.empty()) return;
  const Party& party = report.findings.front().wrong_side == WrongSide::reference ? reference : target;
  add_reproducer(party.truth, party.side, options, report);
}

}  // namespace whydiff
