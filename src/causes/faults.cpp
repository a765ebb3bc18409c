#include "causes/faults.h"

#include <algorithm>

#include "causes/assumed_input.h"
#include "causes/effect.h"
#include "causes/neighbours.h"
#include "causes/variance.h"
#include "core/progress.h"
#include "core/thresholds.h"
#include "ir/origin.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using namespace cause_facts;

const std::optional<Pattern>& pattern_of(const WrongStep& step) { return step.fact.instances.front().pattern; }

Pattern as_pattern(const Bias& bias, const Truth& truth) {
  switch (bias.kind) {
    case Bias::Kind::gain:
      return {Pattern::Kind::constant_factor, "", 1 + bias.size, bias.node ? shown_name(truth.node(*bias.node)) : ""};
    case Bias::Kind::offset: return {Pattern::Kind::constant_offset, "", bias.size};
    default: return {Pattern::Kind::lost_term, "", bias.size};
  }
}

/// Of two steps with the same operators.
bool is_same_fault(const WrongStep& a, const WrongStep& b) {
  const auto outline = [](const WrongStep& step) {
    return std::tuple(step.finding.cause, step.fact.error.index(), step.fact.is_borrowed,
                      step.fact.hidden_by_exposing.empty());
  };
  if (outline(a) != outline(b)) return false;
  // The same operators are fused by the same pass, however its error looks on each one's values.
  if (!a.fact.hidden_by_exposing.empty()) return true;
  return pattern_of(a) && pattern_of(b) ? is_same_mistake(*pattern_of(a), *pattern_of(b))
                                        : !pattern_of(a) && !pattern_of(b);
}

void describe_values(const Expectation& expectation, const Assessment& assessment, const Tensor& got, WrongStep& step) {
  const Mask wrong = wrong_values(assessment);
  WrongValues values{region_of(wrong, expectation.value().shape()).location(), assessment.count(Mark::non_finite),
                     expectation.extent().peak};
  if (is_float(expectation.type()) && assessment.score > thresholds::kWrongScore) {
    values.score = assessment.score;
    values.storage = expectation.scenario().arithmetic.stores_integers() ? DType::i8 : expectation.storage();
  }
  if (values.non_finite_count > 0) step.finding.cause = Cause::non_finite;
  if (assessment.bias) values.standard_errors = assessment.bias->standard_errors;
  // A small bias is in all of the values, though none is wrong by itself.
  step.finding.examples =
      examples_of(values.values.count > 0 ? wrong : Mask(wrong.size(), true), expectation.value(), got);
  step.fact.error = std::move(values);
}

/// ONNX leaves it open what most operators make of NaN, so that is a fault only if it fails an output.
void settle_doubt(ReplayedSide& replayed, Check& check) {
  const Alterations error{{check.tensor, replayed.replayer.injector(check.tensor, replayed.spill)}};
  const bool fails = !replayed.failing.empty() && !spoiled_by(replayed, error, replayed.failing).empty();
  check.outcome = fails ? Check::Outcome::wrong : Check::Outcome::unchecked;
  check.reason = unjudged(replay_facts::Unjudged::Reason::own_nan);
}

Finding finding_for(const Fault& fault) {
  Finding finding = fault.steps.front().finding;
  WrongOperator fact = fault.steps.front().fact;
  fact.instances.clear();
  finding.nodes.clear();
  NameSet seen;
  for (const WrongStep& step : fault.steps) {
    fact.instances.push_back(step.fact.instances.front());
    std::ranges::copy_if(step.finding.nodes, std::back_inserter(finding.nodes),
                         [&](const std::string& node) { return seen.insert(node).second; });
  }
  if (fault.is_rewrite) finding.cause = Cause::graph_rewrite;
  finding.passes = fault.passes;
  finding.facts.emplace_back(CauseFact{std::move(fact)});
  return finding;
}

}  // namespace

Faults::Faults(ReplayedSide& replayed) : replayed_(replayed), suspects_(replayed) {
  std::int64_t done = 0;
  for (Check& check : replayed.checks) {
    if (check.outcome == Check::Outcome::doubtful) settle_doubt(replayed, check);
    if (check.outcome != Check::Outcome::wrong) continue;
    report_progress("examining wrong operators", done++);
    add(check, replayed.replayer, {}, false);
  }
}

bool Faults::add_hidden(const Check& check, Replayer replayer, const Names& hidden, bool must_join) {
  return add(check, replayers_.emplace_back(std::move(replayer)), hidden, must_join);
}

bool Faults::add(const Check& check, Replayer& replayer, const Names& hidden, bool must_join) {
  // A node with several outputs is one step.
  if (blamed_.contains(check.nodes.back())) return false;
  const Truth& truth = replayed_.truth;
  NodeList nodes = suspects_.in(check);
  std::erase_if(nodes, [&](std::size_t position) {
    return position != check.nodes.back() && truth.edges.is_constant(truth.node(position).outputs[0]);
  });
  Names operators;
  for (const std::size_t position : nodes) {
    operators.push_back(truth.node(position).op_type);
    // The node that it shares with a known fault may be all that is wrong.
    must_join = must_join || blamed_.contains(position);
  }
  if (!replayed_.side.runs_kernels) operators.push_back(check.tensor);
  Family& family = families_[operators];
  if (must_join && family.faults.empty()) return false;

  WrongStep step = describe(check, replayer, family);
  step.fact.hidden_by_exposing = hidden;
  const auto like = std::ranges::find_if(family.faults,
                                         [&](const Fault* fault) { return is_same_fault(fault->steps.front(), step); });
  if (must_join && like == family.faults.end()) return false;
  blamed_.insert(nodes.begin(), nodes.end());
  if (auto mismatch =
          step.finding.cause == Cause::wrong_operator ? find_changed_input(replayed_, check) : std::nullopt) {
    input_mismatches_.emplace(mismatch->tensor, *mismatch);
    return false;
  }
  Fault* fault = like != family.faults.end() ? *like : family.faults.emplace_back(&faults_.emplace_back());
  fault->is_rewrite = !hidden.empty();
  const auto end_of = [](const WrongStep& each) { return each.check.nodes.back(); };
  const auto place = std::ranges::upper_bound(fault->steps, end_of(step), {}, end_of);
  fault->steps.insert(place, std::move(step));
  return true;
}

WrongStep Faults::describe(const Check& check, Replayer& replayer, Family& family) const {
  Truth& truth = replayed_.truth;
  WrongStep step{check, &replayer, suspects_.finding_at(check, Cause::wrong_operator)};
  step.fact = {shown_type(truth.node(check.nodes.back())),
               replayed_.side.identity.runtime,
               {{step.finding.nodes, check.tensor}}};
  step.fact.is_borrowed = std::ranges::any_of(
      check.nodes, [&](std::size_t position) { return truth.interpreter.borrowed().contains(position); });
  if (step.fact.is_borrowed) step.finding.wrong_side.reset();

  const Tensor got = replayer.recorded(check.tensor);
  Expectation expectation(truth, replayer.step(check.tensor));
  const Assessment assessment = assess(expectation, got);
  const Shape& due = expectation.value().shape();
  // Only a dump may drop axes of extent 1.
  const bool differs_in_axes = assessment.same_shape && !replayer.rules().is_dump && got.shape() != due;
  if (assessment.same_shape && !differs_in_axes) {
    describe_values(expectation, assessment, got, step);
  } else {
    step.fact.error = WrongShape{got.shape(), due};
  }
  if (!differs_in_axes) step.fact.instances.front().pattern = pattern_in(expectation, assessment, got, family);
  if (const auto variance = pattern_of(step) ? std::nullopt : find_cancelled_variance(truth, expectation, got))
    step.finding.facts.emplace_back(MechanismFact{*variance});
  return step;
}

std::optional<Pattern> Faults::pattern_in(const Expectation& expectation, const Assessment& assessment,
                                          const Tensor& got, Family& family) const {
  // Several patterns may fit one error, so those that these operators have shown before go first.
  const PatternTest is_known = [&](const Pattern& candidate) {
    return std::ranges::any_of(family.faults, [&](const Fault* fault) {
      const std::optional<Pattern>& known = pattern_of(fault->steps.front());
      return known && is_same_kind(*known, candidate);
    });
  };
  std::optional<Pattern> pattern = find_neighbour(replayed_.truth, expectation, got, is_known);
  if (!pattern) pattern = find_pattern(expectation, assessment, got, is_known);
  if (!pattern) pattern = find_misread_input(replayed_.truth, expectation, got, is_known);

  const PatternTest is_new = std::not_fn(is_known);
  // Trying every neighbour replays the step dozens of times.
  const bool may_search = std::max(faults_.size(), family.fruitless_searches) < kMostFaultsTried;
  if (!pattern && may_search) {
    pattern = find_neighbour(replayed_.truth, expectation, got, is_new);
    family.fruitless_searches += pattern ? 0 : 1;
  }
  if (!pattern) pattern = find_pattern(expectation, assessment, got, is_new);
  if (!pattern && may_search) pattern = find_misread_input(replayed_.truth, expectation, got, is_new);
  const bool is_only_biased = assessment.bias && assessment.score <= thresholds::kWrongScore;
  if (pattern || !assessment.bias || !(is_only_biased || assessment.bias->share > kAllBias)) return pattern;
  return as_pattern(*assessment.bias, replayed_.truth);
}

void Faults::split(Fault& fault, const Names& tensors) {
  const NameSet leaving(tensors.begin(), tensors.end());
  const auto others = std::ranges::stable_partition(
      fault.steps, [&](const WrongStep& step) { return !leaving.contains(step.check.tensor); });
  if (others.empty()) return;
  faults_.push_back({{others.begin(), others.end()}, !others.front().fact.hidden_by_exposing.empty()});
  fault.steps.erase(others.begin(), others.end());
}

std::vector<Finding> Faults::findings() const {
  std::vector<Finding> findings;
  for (const Fault& fault : faults_) {
    Finding& finding = findings.emplace_back(finding_for(fault));
    if (findings.size() <= kMostFaultsTried && std::holds_alternative<WrongValues>(fault.steps.front().fact.error)) {
      Alterations errors;
      for (const WrongStep& step : fault.steps)
        errors[step.check.tensor] = step.replayer->injector(step.check.tensor, replayed_.spill);
      add_effect(replayed_, errors, finding);
    }
    if (fault.tried) finding.facts.emplace_back(CauseFact{*fault.tried});
    doubt_assumed_input(replayed_, finding);
  }
  for (const auto& [input, finding] : input_mismatches_) findings.push_back(finding);
  return findings;
}

}  // namespace whydiff
