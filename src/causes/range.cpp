#include "causes/range.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "causes/pattern.h"
#include "causes/reruns.h"
#include "causes/search.h"
#include "causes/suspects.h"
#include "core/loss.h"
#include "ir/origin.h"
#include "metrics/alike.h"
#include "metrics/masks.h"

namespace whydiff {
namespace {

using namespace cause_facts;

/// A model that overflows in every block has one problem, not dozens.
constexpr std::size_t kMostFindings = 3;
/// The error that a value inherits can carry it over the limit from this close.
constexpr double kInheritedShare = 0.02;
/// An overflow moves an output if it uses this share of the error that the requirement allows.
constexpr double kMovingShare = 0.02;

struct Candidate {
  const Check* check;
  RangeEvent event;

  bool is_own() const { return event.tensor == check->tensor && !event.in_accumulator; }
};

/// Positions among the candidates.
using Choice = std::vector<std::size_t>;

/// The values that were lost. The true value must be out of range too, or some earlier fault is to blame.
Mask lost_values(const Tensor& truth, const Tensor& got, const RangeEvent& event) {
  const FloatFormat& format = format_of(event.storage);
  const Loss wanted = event.cause == Cause::overflow ? Loss::overflow : Loss::underflow;
  const Tensor wide_truth = converted(truth, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  Mask lost(truth.size());
  for (std::int64_t i = 0; i < truth.size() && truth.size() == got.size(); ++i) {
    const double made = wide_got.values<double>()[i];
    const double slack = std::isfinite(made) ? 0 : kInheritedShare * format.largest;
    lost[i] = loss_of(wide_truth.values<double>()[i], made, format, slack) == wanted;
  }
  return lost;
}

bool is_too_large(double value, DType type) { return range_of(value, format_of(type)) == Range::too_large; }

class RangeSearch {
 public:
  explicit RangeSearch(ReplayedSide& replayed) : replayed_(replayed), truth_(replayed.truth), suspects_(replayed) {
    const Names upstream = outputs_of(truth_.model.graph, truth_.edges.nodes_behind(replayed.failing));
    const NameSet relevant(upstream.begin(), upstream.end());
    for (const ValueInfo& input : truth_.model.graph.inputs) consider_input(input.name);
    for (const Check& check : replayed.checks) {
      if (check.outcome != Check::Outcome::healthy || !relevant.contains(check.tensor) ||
          !truth_.tensors.contains(check.tensor))
        continue;
      // Putting in a lost weight's error puts in all of the tensor's, so one such candidate is enough.
      auto cause = std::ranges::min_element(check.events, {}, [&](const RangeEvent& event) {
        return std::pair(Candidate{&check, event}.is_own(), event.cause);
      });
      for (auto event = check.events.begin(); event != check.events.end(); ++event) {
        if (event != cause && !Candidate{&check, *event}.is_own()) continue;
        candidates_.push_back({&check, *event});
      }
    }
  }

  /// Overflows go first, or a string of slight underflows could hide the one that makes the outputs NaN.
  RangeFaults findings() {
    RangeFaults faults;
    if (const Choice overflows = all_of(Cause::overflow); !overflows.empty()) {
      Experiment experiment = against_rounding(overflows, replayed_.requirement);
      search(overflows, experiment);
      if (found_.size() == kMostFindings) faults.spoiled = experiment.spoiled_by(with_losses(overflows));
      if (!found_.empty()) lead_with_first(overflows, experiment);
      if (!found_.empty()) list_nodes(overflows);
    }
    if (const Choice underflows = all_of(Cause::underflow); !underflows.empty()) {
      Experiment experiment = against_rounding(underflows, replayed_.requirement);
      search(underflows, experiment);
    }
    faults.findings = found_;
    return faults;
  }

 private:
  /// A dump may hold an input as the device stored it, and then no operator's replay shows the loss.
  void consider_input(const std::string& name) {
    if (!truth_.tensors.contains(name) || !replayed_.replayer.recording().contains(name)) return;
    const RangeEvent event{Cause::overflow, name, DType::f16};
    if (!is_too_large(truth_.facts.at(name).peak, event.storage)) return;
    const Tensor got = replayed_.replayer.recorded(name);
    if (is_too_large(peak_of(got), event.storage)) return;
    if (std::ranges::count(lost_values(load(truth_.tensors, name), got, event), true) == 0) return;
    candidates_.push_back({&inputs_.emplace_back(Check{name}), event});
  }

  Choice all_of(Cause cause) const {
    Choice chosen;
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      if (candidates_[i].event.cause == cause) chosen.push_back(i);
    }
    return chosen;
  }

  const std::string& holder_of(std::size_t candidate) const { return candidates_[candidate].event.tensor; }

  /// Its control gives the same tensors the digits of their type, but not its range.
  Experiment against_rounding(const Choice& chosen, const Requirement& requirement) const {
    Names tensors;
    for (const std::size_t i : chosen) tensors.push_back(candidates_[i].check->tensor);
    const Alterations rounding = mere_rounding(replayed_, tensors, candidates_[chosen.front()].event.storage);
    return Experiment(on_exact(truth_, rounding, replayed_.failing, requirement));
  }

  Alterations losses_of(const Choice& chosen) const {
    Alterations alterations;
    for (const std::size_t i : chosen) {
      const Candidate& one = candidates_[i];
      const std::string& tensor = one.check->tensor;
      auto& alter = alterations[tensor];
      if (!one.is_own()) {
        alter = replayed_.replayer.injector(tensor, replayed_.spill);
        continue;
      }
      alter = [this, &one, earlier = alter](const Tensor& computed) {
        Tensor result = rounded_to(earlier ? earlier(computed) : computed, DType::f64);
        const Tensor got = replayed_.replayer.recorded(one.check->tensor);
        const Mask lost = lost_values(load(truth_.tensors, one.check->tensor), got, one.event);
        for (std::size_t at = 0; at < lost.size() && lost.size() == result.size(); ++at) {
          if (lost[at]) result.writable<double>()[at] = got.at(at);
        }
        return result;
      };
    }
    return alterations;
  }

  Trial with_losses(const Choice& chosen) const {
    return on_exact(truth_, losses_of(chosen), replayed_.failing, replayed_.requirement);
  }

  void search(Choice left, Experiment& experiment) {
    const auto fails = [&](const Choice& some) { return !experiment.spoiled_by(with_losses(some)).empty(); };
    while (found_.size() < kMostFindings && !left.empty() && fails(left)) {
      const Choice guilty = minimal_subset(left, fails);
      const Candidate& first = candidates_[guilty.front()];
      if (reported_.insert(first.event.tensor).second) {
        LossFails effect{experiment.spoiled_by(with_losses(guilty))};
        for (std::size_t i = 1; i < guilty.size(); ++i) effect.companions.push_back(holder_of(guilty[i]));
        Finding& finding = found_.emplace_back(describe(first, std::move(effect)));
        if (first.event.cause == Cause::overflow) list_later_overflows(first, finding);
      }
      std::erase_if(
          left, [&](std::size_t i) { return std::ranges::count(guilty, i) > 0 || holder_of(i) == first.event.tensor; });
    }
  }

  /// The overflows that are enough to fail an output may be the last of many. The user must mend the first too.
  void lead_with_first(const Choice& overflows, Experiment& failing) {
    const auto is_reported = [&](std::size_t i) { return reported_.contains(holder_of(i)); };
    const Choice earlier(overflows.begin(), std::ranges::find_if(overflows, is_reported));
    if (earlier.empty()) return;
    Requirement unmoved = replayed_.requirement;
    unmoved.max_relative_l2 *= kMovingShare;
    Experiment moving = against_rounding(earlier, unmoved);
    const auto with = [&](const Choice& some) { return on_exact(truth_, losses_of(some), replayed_.failing, unmoved); };
    const auto moves = [&](const Choice& some) { return !moving.spoiled_by(with(some)).empty(); };
    if (!moves(earlier)) return;
    const std::size_t first = minimal_subset(earlier, moves).front();
    LossMoves effect;
    for (const auto& [goal, harm] : with({first})().value_or(Outcome{}))
      effect.error = std::max(effect.error, harm.worst);
    const Choice from_first(std::ranges::find(overflows, first), overflows.end());
    effect.fails_with_later_ones = !failing.spoiled_by(with_losses(from_first)).empty();
    found_.insert(found_.begin(), describe(candidates_[first], effect));
  }

  /// Whether all that is too large in it stands for minus infinity, which loses nothing by being clamped.
  bool only_masks_overflow(const std::string& name, DType type) const {
    const TensorMap& weights = truth_.model.graph.initializers;
    if (!weights.contains(name) && !truth_.tensors.contains(name)) return false;
    const Tensor wide = converted(weights.contains(name) ? weights.at(name) : load(truth_.tensors, name), DType::f64);
    const auto is_lost = [&](double value) { return is_too_large(value, type); };
    const auto is_lost_value = [&](double v) { return is_lost(v) && !(is_mask(v) && stands_for_infinity(v)); };
    return std::ranges::any_of(wide.values<double>(), is_lost) &&
           std::ranges::none_of(wide.values<double>(), is_lost_value);
  }

  void list_nodes(const Choice& overflows) {
    Names nodes;
    for (const std::size_t i : overflows) {
      if (!reported_.contains(holder_of(i)) && only_masks_overflow(holder_of(i), candidates_[i].event.storage))
        continue;
      const NodeList& own = candidates_[i].check->nodes;
      if (!own.empty() && (nodes.empty() || nodes.back() != shown_name(truth_.node(own.back())))) {
        nodes.push_back(shown_name(truth_.node(own.back())));
      }
    }
    if (nodes.size() > 1) found_.front().facts.emplace_back(CauseFact{OverflowingNodes{nodes}});
  }

  /// Later tensors that are too large are hidden by the first, and the user would meet them next.
  void list_later_overflows(const Candidate& one, Finding& finding) const {
    const NodeList& nodes = one.check->nodes;
    const NameSet after =
        truth_.edges.tensors_after(nodes.empty() ? truth_.edges.consumers(one.check->tensor) : NodeList{nodes.back()});
    const bool blames_mask = only_masks_overflow(one.event.tensor, one.event.storage);
    Names others;
    for (const std::string& name : activations_of(truth_.model.graph)) {
      const auto facts = truth_.facts.find(name);
      if (name != one.check->tensor && facts != truth_.facts.end() && is_float(facts->second.type) &&
          after.contains(name) && is_too_large(facts->second.peak, one.event.storage) &&
          (blames_mask || !stands_for_infinity(facts->second.peak) || !only_masks_overflow(name, one.event.storage))) {
        others.push_back(name);
      }
    }
    if (!others.empty()) finding.facts.emplace_back(CauseFact{AlsoTooLarge{others}});
  }

  OutOfRange own_loss(const Candidate& one, Finding& finding) const {
    const Tensor truth = load(truth_.tensors, one.check->tensor);
    const Tensor got = replayed_.replayer.recorded(one.check->tensor);
    const Mask lost = lost_values(truth, got, one.event);
    finding.examples = examples_of(lost, truth, got);
    return {.type = one.event.storage,
            .largest_true_value = peak_of(truth),
            .values = region_of(lost, truth.shape()).location()};
  }

  /// The value that does not fit is a weight, an input, or a tensor that was not recorded.
  OutOfRange operand_loss(const Candidate& one, Finding& finding) const {
    using Holder = OutOfRange::Holder;
    const std::string& name = one.event.tensor;
    const TensorMap& weights = truth_.model.graph.initializers;
    const std::optional<std::size_t> producer = truth_.edges.producer(name);
    // The main graph knows nothing of the tensors inside an If, a Loop or a function.
    const bool is_inner = !weights.contains(name) && !truth_.facts.contains(name);
    OutOfRange loss{is_inner                         ? Holder::inner_tensor
                    : truth_.edges.is_constant(name) ? Holder::constant
                    : producer                       ? Holder::unrecorded_tensor
                                                     : Holder::input,
                    one.event.storage, name};
    if (one.event.in_accumulator) {
      loss = {Holder::accumulator, one.event.storage};
    } else if (weights.contains(name) || truth_.tensors.contains(name)) {
      const Tensor values = weights.contains(name) ? weights.at(name) : load(truth_.tensors, name);
      if (values.size() == 1) loss.only_value = values.at(0);
      loss.largest_true_value = peak_of(values);
    }
    if (producer && !one.event.in_accumulator) {
      if (loss.holder != Holder::constant) finding.nodes.clear();
      finding.nodes.insert(finding.nodes.begin(), shown_name(truth_.node(*producer)));
    }
    Expectation expectation(truth_, replayed_.replayer.step(one.check->tensor));
    const Tensor got = replayed_.replayer.recorded(one.check->tensor);
    const Mask wrong = wrong_values(assess(expectation, got));
    loss.values = region_of(wrong, got.shape()).location();
    finding.examples = examples_of(wrong, expectation.value(), got);
    return loss;
  }

  Finding describe(const Candidate& one, CauseFact effect) const {
    Finding finding = suspects_.finding_at(*one.check, one.event.cause);
    const OutOfRange loss = one.is_own() ? own_loss(one, finding) : operand_loss(one, finding);
    finding.facts.insert(finding.facts.end(), {CauseFact{loss}, std::move(effect)});
    finding.confirmed = true;
    return finding;
  }

  ReplayedSide& replayed_;
  Truth& truth_;
  Suspects suspects_;
  /// Checks of no node, which the candidates point to.
  std::deque<Check> inputs_;
  std::vector<Candidate> candidates_;
  std::vector<Finding> found_;
  NameSet reported_;
};

}  // namespace

RangeFaults find_range_faults(ReplayedSide& replayed) { return RangeSearch(replayed).findings(); }

}  // namespace whydiff
