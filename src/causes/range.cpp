#include "causes/range.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "causes/first_loss.h"
#include "causes/pattern.h"
#include "causes/search.h"
#include "core/progress.h"
#include "findings/region.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// A model that overflows in every block has one problem, not dozens.
constexpr std::size_t kMostFindings = 3;
/// In the text. The evidence has them all.
constexpr std::size_t kMostListed = 24;

/// The error that a value inherits can carry it over the limit from this close.
constexpr double kNearlyLargest = 0.98;
/// An overflow moves an output if it uses this share of the error that the requirement allows.
constexpr double kMovingShare = 0.02;

struct Suspect {
  const Check* check;
  RangeEvent event;

  bool is_own() const { return event.tensor == check->tensor; }
};

/// The values that were lost. The true value must be out of range too, or some earlier fault is to blame.
Mask lost_values(const Tensor& truth, const Tensor& got, const RangeEvent& event) {
  const FloatFormat& format = format_of(event.storage);
  const Tensor wide_truth = converted(truth, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  Mask lost(truth.size());
  for (std::int64_t i = 0; i < truth.size() && truth.size() == got.size(); ++i) {
    const double due = wide_truth.values<double>()[i];
    const double made = wide_got.values<double>()[i];
    lost[i] = event.cause == Cause::overflow
                  ? std::isfinite(due) && std::abs(due) > kNearlyLargest * format.largest &&
                        !(std::abs(made) < format.largest)
                  : std::abs(due) < 2 * format.smallest_normal && std::abs(made) < format.smallest_normal &&
                        std::abs(made - due) > thresholds::kUnderflowLoss * std::abs(due) && due != 0;
  }
  return lost;
}

class RangeSearch {
 public:
  explicit RangeSearch(Examination& examination) : examination_(examination), truth_(examination.truth) {
    const Names upstream = outputs_of(truth_.model.graph, truth_.edges.nodes_behind(examination.failing));
    const NameSet relevant(upstream.begin(), upstream.end());
    for (const ValueInfo& input : truth_.model.graph.inputs) suspect_input(input.name);
    for (const Check& check : examination.checks) {
      if (check.outcome != Check::Outcome::healthy || !relevant.contains(check.tensor) ||
          !truth_.tensors.contains(check.tensor))
        continue;
      // Putting in a lost weight's error puts in all of the tensor's, so one such suspect is enough.
      auto cause = std::ranges::min_element(check.events, {}, [&](const RangeEvent& event) {
        return std::pair(event.tensor == check.tensor, event.cause);
      });
      for (auto event = check.events.begin(); event != check.events.end(); ++event) {
        if (event != cause && event->tensor != check.tensor) continue;
        suspects_.push_back({&check, *event});
      }
    }
  }

  /// Overflows go first, or a string of slight underflows could hide the one that makes the outputs NaN.
  RangeFaults findings() {
    const Names overflows = keys_of(Cause::overflow);
    search(overflows);
    const Names spoiled = found_.size() == kMostFindings ? failing_with(overflows) : Names{};
    if (!found_.empty() && overflows.size() > 1) lead_with_first(overflows);
    const Names underflows = keys_of(Cause::underflow);
    if (underflows.empty() || found_.size() >= kMostFindings) return {found_, spoiled};
    Names tensors;
    for (const std::string& key : underflows) tensors.push_back(suspect(key).check->tensor);
    control_ = examination_.harm_of_rounding(tensors, suspect(underflows.front()).event.storage);
    search(underflows);
    return {found_};
  }

 private:
  /// A dump may hold an input as the device stored it, and then no operator's replay shows the loss.
  void suspect_input(const std::string& name) {
    if (!truth_.tensors.contains(name) || !examination_.replayer.recording().contains(name)) return;
    const RangeEvent event{Cause::overflow, name, DType::f16};
    if (truth_.facts.at(name).peak <= format_of(event.storage).largest) return;
    const Tensor got = examination_.replayer.recorded(name);
    if (peak_of(got) > format_of(event.storage).largest) return;
    if (std::ranges::count(lost_values(load(truth_.tensors, name), got, event), true) == 0) return;
    suspects_.push_back({&inputs_.emplace_back(Check{name}), event});
  }

  /// Positions in `suspects_`, as text for minimal_subset.
  Names keys_of(Cause cause) const {
    Names keys;
    for (std::size_t i = 0; i < suspects_.size(); ++i) {
      if (suspects_[i].event.cause == cause) keys.push_back(std::to_string(i));
    }
    return keys;
  }

  const Suspect& suspect(const std::string& key) const { return suspects_[std::stoul(key)]; }

  void search(Names keys) {
    while (found_.size() < kMostFindings && !keys.empty() && !failing_with(keys).empty()) {
      const Names guilty = minimal_subset(keys, [&](const Names& some) { return !failing_with(some).empty(); });
      const Suspect& first = suspect(guilty.front());
      if (reported_.insert(first.event.tensor).second) found_.push_back(describe(guilty));
      std::erase_if(keys, [&](const std::string& key) {
        return std::ranges::count(guilty, key) > 0 || suspect(key).event.tensor == first.event.tensor;
      });
    }
  }

  /// The overflows that are enough to fail an output may be the last of many. The user must mend the first too.
  void lead_with_first(const Names& overflows) {
    const auto is_reported = [&](const std::string& key) { return reported_.contains(suspect(key).event.tensor); };
    const Names earlier(overflows.begin(), std::ranges::find_if(overflows, is_reported));
    const auto moves = [&](const Names& keys) {
      return harm_of(keys) > kMovingShare * examination_.requirement.max_relative_l2;
    };
    if (!earlier.empty() && moves(earlier)) {
      const std::string first = minimal_subset(earlier, moves).front();
      Finding finding = described(suspect(first));
      finding.confirmed = true;
      finding.details.push_back(fmt::format(
          "Confirmed: with only this overflow put into an exact run, the outputs move by {:.2g}. With the later ones "
          "they fail.",
          harm_of({first})));
      found_.insert(found_.begin(), std::move(finding));
    }
    Names nodes;
    for (const std::string& key : overflows) {
      const NodeList& own = suspect(key).check->nodes;
      if (!own.empty() && (nodes.empty() || nodes.back() != truth_.node(own.back()).name)) {
        nodes.push_back(truth_.node(own.back()).name);
      }
    }
    if (nodes.size() < 2) return;
    found_.front().details.push_back(
        fmt::format("In all, {} overflow: {}.", counted(nodes.size(), "node"), listed(nodes, kMostListed)));
    found_.front().evidence.push_back({"overflowing_nodes", nodes});
  }

  double harm_of(const Names& keys) const {
    double harm = 0;
    for (const auto& [goal, output] : truth_.simulate(losses_of(keys), examination_.failing).value_or(TensorMap{})) {
      harm = std::max(harm, level_between(load(truth_.tensors, goal), output));
    }
    return harm;
  }

  Names failing_with(const Names& keys) const {
    return examination_.failing_with(losses_of(keys), control_).value_or(Names{});
  }

  Alterations losses_of(const Names& keys) const {
    report_progress("trying each overflow and underflow");
    Alterations alterations;
    for (const std::string& key : keys) {
      const Suspect& one = suspect(key);
      const std::string& tensor = one.check->tensor;
      auto& alter = alterations[tensor];
      if (!one.is_own()) {
        alter = examination_.replayer.injector(tensor, examination_.spill);
        continue;
      }
      alter = [this, &one, earlier = alter](const Tensor& computed) {
        Tensor result = rounded_to(earlier ? earlier(computed) : computed, DType::f64);
        const Tensor got = examination_.replayer.recorded(one.check->tensor);
        const Mask lost = lost_values(load(truth_.tensors, one.check->tensor), got, one.event);
        for (std::size_t i = 0; i < lost.size() && lost.size() == result.size(); ++i) {
          if (lost[i]) result.writable<double>()[i] = got.at(i);
        }
        return result;
      };
    }
    return alterations;
  }

  void describe_own(const Suspect& one, Finding& finding) const {
    const std::string_view type = name_of(one.event.storage);
    const FloatFormat& format = format_of(one.event.storage);
    const Tensor truth = load(truth_.tensors, one.check->tensor);
    const Tensor got = examination_.replayer.recorded(one.check->tensor);
    const Mask lost = lost_values(truth, got, one.event);
    const Region region = region_of(lost, truth.shape());
    const double peak = peak_of(truth);
    const std::string ending = region.count() == 1 ? "s" : "";
    finding.summary = one.event.cause == Cause::overflow
                          ? fmt::format("{} overflow{} {}{}: the true values reach {:g}, and {} ends at {:g}.",
                                        region.share(), ending, type, region.where(), peak, type, format.largest)
                          : fmt::format("{} underflow{} {}{}: below {:.2g} it loses digits, and then gives zero.",
                                        region.share(), ending, type, region.where(), format.smallest_normal);
    finding.examples = examples_of(lost, truth, got);
    add_region(region, finding.evidence);
    if (one.event.cause == Cause::overflow) finding.evidence.push_back({"largest_true_value", peak});
    finding.advice = finding.nodes.empty() ? "Scale this input down, or keep it and what reads it in f32 or bf16."
                                           : range_advice(one.event.cause, one.event.storage, finding.nodes.back());
  }

  /// The value that does not fit is a weight, an input, or a tensor that was not recorded.
  void describe_operand(const Suspect& one, Finding& finding) const {
    const std::string& name = one.event.tensor;
    const FloatFormat& format = format_of(one.event.storage);
    const bool overflows = one.event.cause == Cause::overflow;
    const TensorMap& weights = truth_.model.graph.initializers;
    // The main graph knows nothing of the tensors inside an If, a Loop or a function.
    const bool is_inner = !weights.contains(name) && !truth_.facts.contains(name);
    const bool is_constant = !is_inner && truth_.edges.is_constant(name);
    std::string size;
    if (weights.contains(name) || truth_.tensors.contains(name)) {
      const Tensor values = weights.contains(name) ? weights.at(name) : load(truth_.tensors, name);
      if (values.size() == 1) size = fmt::format(", {:g},", values.at(0));
      if (values.size() > 1 && overflows) size = fmt::format(", which reaches {:g},", peak_of(values));
      if (overflows) finding.evidence.push_back({"largest_true_value", peak_of(values)});
    }
    if (const auto producer = truth_.edges.producer(name)) {
      if (!is_constant) finding.nodes.clear();
      finding.nodes.insert(finding.nodes.begin(), truth_.node(*producer).name);
    }
    const std::string kind = is_inner                      ? "inner tensor"
                             : is_constant                 ? "constant"
                             : truth_.edges.producer(name) ? "unrecorded tensor"
                                                           : "input";
    finding.summary =
        fmt::format("The {} \"{}\"{} is too {} for {}, {} {:g}.", kind, name, size, overflows ? "large" : "small",
                    name_of(one.event.storage), overflows ? "which ends at" : "which loses digits below",
                    overflows ? format.largest : format.smallest_normal);
    Expectation expectation(truth_, examination_.replayer.scenario(one.check->tensor));
    const Tensor got = examination_.replayer.recorded(one.check->tensor);
    const Mask wrong = wrong_values(assess(expectation, got));
    finding.summary +=
        fmt::format(" That spoils {} of \"{}\".", region_of(wrong, got.shape()).share(), one.check->tensor);
    finding.examples = examples_of(wrong, expectation.value(), got);
    finding.evidence.push_back({is_constant ? "constant" : "operand", name});
    finding.advice = range_advice(one.event.cause, one.event.storage, finding.nodes.back());
    if (is_constant) {
      finding.advice = fmt::format(
          "Replace the constant by one that {} holds (a size of at {} {:g}), or keep {} and what reads its result in "
          "f32.",
          name_of(one.event.storage), overflows ? "most" : "least", overflows ? format.largest : format.smallest_normal,
          finding.nodes.back());
    }
  }

  /// Later tensors that are too large are hidden by the first, and the user would meet them next.
  void list_other_overflows(const Suspect& one, Finding& finding) const {
    const NodeList& nodes = one.check->nodes;
    const NameSet after =
        truth_.edges.tensors_after(nodes.empty() ? truth_.edges.consumers(one.check->tensor) : NodeList{nodes.back()});
    Names others;
    for (const std::string& name : activations_of(truth_.model.graph)) {
      const auto facts = truth_.facts.find(name);
      if (name != one.check->tensor && facts != truth_.facts.end() && is_float(facts->second.type) &&
          after.contains(name) && facts->second.peak > format_of(one.event.storage).largest) {
        others.push_back(name);
      }
    }
    if (others.empty()) return;
    finding.details.push_back(fmt::format("Later tensors that are too large as well: {}.", listed(others, 3)));
    finding.evidence.push_back({"also_too_large", others});
  }

  Finding described(const Suspect& one) const {
    Finding finding = examination_.finding_at(*one.check, one.event.cause);
    finding.evidence.push_back({"type", std::string(name_of(one.event.storage))});
    one.is_own() ? describe_own(one, finding) : describe_operand(one, finding);
    return finding;
  }

  Finding describe(const Names& guilty) const {
    const Suspect& one = suspect(guilty.front());
    Finding finding = described(one);
    Names companions;
    for (std::size_t i = 1; i < guilty.size(); ++i) companions.push_back(suspect(guilty[i]).event.tensor);
    finding.confirmed = true;
    finding.details.push_back(fmt::format(
        "Confirmed: with only this {}{} put into an exact run, {} fails too.", name_of(one.event.cause),
        companions.empty() ? "" : " and the losses in " + listed(companions, 3), outputs_text(failing_with(guilty))));
    if (one.event.cause == Cause::overflow) list_other_overflows(one, finding);
    return finding;
  }

  Examination& examination_;
  Truth& truth_;
  /// Checks of no node, which the suspects point to.
  std::deque<Check> inputs_;
  std::vector<Suspect> suspects_;
  Harm control_;
  std::vector<Finding> found_;
  NameSet reported_;
};

}  // namespace

RangeFaults find_range_faults(Examination& examination) { return RangeSearch(examination).findings(); }

}  // namespace whydiff
