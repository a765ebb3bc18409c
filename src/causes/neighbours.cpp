#include "causes/neighbours.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/misreadings.h"
#include "exact/late_cap.h"
#include "exact/mistakes.h"
#include "exact/traits.h"
#include "ir/operators.h"
#include "ir/origin.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using cause_facts::Pattern;

/// A neighbour must explain the error well, not just bring it under the threshold.
constexpr double kMatchScore = 2;
constexpr double kErrorLeft = 0.5;
/// Each trial runs the whole scenario, so the nodes of long ones are not searched.
constexpr std::size_t kMostNodesSearched = 16;
constexpr int kFittingSteps = 16;
/// A guard shrinks by at most this factor in a step. At 0 it may make the result infinite, which has no slope.
constexpr double kMostShrinking = 100;
/// A rounder number is preferred to the best fit unless it leaves this many times its error.
constexpr double kErrorOfRoundNumber = 1.5;
/// The misreadings are many, so one must leave less of the error than other neighbours.
constexpr double kErrorLeftByMisreading = 0.1;
constexpr double kErrorLeftInFewValues = 1e-4;
/// The terms that the trials of misreadings may sum in all, which takes about a second. Moving a value costs as much
/// as a hundred.
constexpr double kMisreadingBudget = 5e9;
constexpr double kTermsPerValue = 100;

using Change = std::function<Tensor(const Tensor&)>;

decltype(Pattern::value) plain_value(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::get<Shape>(value);
}

Node changed_alike(const Node& repeat, const Node& original, Node changed) {
  for (std::string& name : changed.inputs) {
    const auto place = std::ranges::find(original.inputs, name);
    if (place != original.inputs.end()) name = repeat.inputs[place - original.inputs.begin()];
  }
  changed.outputs = repeat.outputs;
  return changed;
}

/// Without a loop's later iterations, and without whole control nodes, which a change can make endless.
NodeList worth_changing(const Truth& truth, const NodeList& nodes) {
  NodeList firsts;
  for (const std::size_t position : nodes) {
    const auto is_repeat = [&](std::size_t first) { return are_repeats(truth.node(first), truth.node(position)); };
    if (subgraphs_of(truth.node(position)).empty() && std::ranges::none_of(firsts, is_repeat))
      firsts.push_back(position);
  }
  return firsts;
}

class Search {
 public:
  Search(Truth& truth, const Expectation& expectation, const Tensor& got, const PatternTest& is_wanted)
      : truth_(truth), expectation_(expectation), got_(got), is_wanted_(is_wanted) {}

  std::optional<Pattern> saturated_pairs() const {
    Pattern pattern{Pattern::Kind::saturated_pairs};
    Scenario scenario = expectation_.scenario();
    scenario.hooks.sums.saturates_pairs = true;
    return is_wanted_(pattern) && matches(scenario) ? std::optional(pattern) : std::nullopt;
  }

  std::optional<Pattern> attribute(std::size_t position) const {
    const Node& node = truth_.node(position);
    for (auto [name, value] : traits::attribute_choices(node, expectation_.value().shape().size())) {
      if (!is_wanted_({Pattern::Kind::wrong_attribute, name})) continue;
      if (std::holds_alternative<std::string>(value) && is_seen_through_selection(position)) continue;
      // Real attributes have no neighbours, so they are fitted from a typical value.
      const std::vector<Attribute> values = std::holds_alternative<double>(value)
                                                ? fitted(position, name, std::get<double>(value))
                                                : std::vector<Attribute>{value};
      for (const Attribute& candidate : values) {
        if (!matches(with_attribute(position, name, candidate))) continue;
        // A real 0 may only stand for the default, as an attention's scale does.
        const auto* real = std::get_if<double>(&candidate);
        if (real != nullptr && *real == 0 && matches(without_attribute(position, name)))
          return Pattern{Pattern::Kind::ignored_attribute, name, {}, shown_name(node)};
        Pattern pattern{Pattern::Kind::wrong_attribute, name, plain_value(candidate), shown_name(node)};
        const auto asked = node.attributes.find(name);
        if (asked != node.attributes.end() && asked->second.index() == candidate.index())
          pattern.asked = plain_value(asked->second);
        return pattern;
      }
    }
    return std::nullopt;
  }

  std::optional<Pattern> omitted_input(std::size_t position) const {
    const Node& node = truth_.node(position);
    for (std::size_t input = node.inputs.size(); node.inputs.size() > 1 && input-- > 0;) {
      Pattern pattern{Pattern::Kind::omitted_input, node.inputs[input], {}, shown_name(node)};
      if (!pattern.name.empty() && is_wanted_(pattern) && matches(with(position, traits::without_input(node, input))))
        return pattern;
    }
    return std::nullopt;
  }

  std::optional<Pattern> other_operator(std::size_t position) const {
    for (const Node& other : traits::lookalikes(truth_.node(position))) {
      Pattern pattern{Pattern::Kind::other_operator, other.op_type, {}, shown_name(truth_.node(position))};
      if (is_wanted_(pattern) && matches(with(position, other))) return pattern;
    }
    return std::nullopt;
  }

  std::optional<Pattern> ignored_attribute(std::size_t position) const {
    const Node& node = truth_.node(position);
    for (const auto& [name, value] : node.attributes) {
      Pattern pattern{Pattern::Kind::ignored_attribute, name, {}, shown_name(node)};
      if (is_wanted_(pattern) && matches(without_attribute(position, name))) return pattern;
    }
    return std::nullopt;
  }

  std::optional<Pattern> late_cap(std::size_t position) const {
    const Node& node = truth_.node(position);
    if (!traits::multiplies(node) || !is_wanted_({Pattern::Kind::late_cap})) return std::nullopt;
    const auto mask = traits::mask_for_late_cap(truth_.model, node, inputs_of(position));
    if (!mask || !matches(with_inputs(position, {mask->position}, [&](const Tensor&) { return mask->values; })))
      return std::nullopt;
    return Pattern{Pattern::Kind::late_cap, node.inputs[mask->position], {}, shown_name(node)};
  }

  /// Of a quantizer, or of a cast to integers.
  std::optional<Pattern> other_rounding(std::size_t position) const {
    const Node& node = truth_.node(position);
    const bool casts = !is_float(traits::cast_type(node).value_or(DType::f32));
    if (!(casts || traits::is_quantizer(node)) || !is_wanted_({Pattern::Kind::other_rounding}) || !is_telling())
      return std::nullopt;
    const std::vector<Tensor> inputs = inputs_of(position);
    if (inputs.size() < (casts ? 1 : 2) || !is_float(inputs[0].dtype())) return std::nullopt;
    const Tensor steps = casts ? Tensor::from_doubles(DType::f64, {}, std::array{1.0}) : inputs[1];
    const auto rank = std::ssize(inputs[0].shape());
    if (steps.shape().size() > 1 || steps.size() == 0 || rank == 0) return std::nullopt;
    const std::int64_t run =
        count_from(inputs[0].shape(), (node.get<std::int64_t>("axis", 1) % rank + rank) % rank + 1);
    for (const Pattern::Rounding rounding : kRoundings) {
      const Change snap = [&](const Tensor& tensor) {
        Tensor snapped = rounded_to(tensor, DType::f64);
        for (std::int64_t i = 0; i < snapped.size(); ++i) {
          const double step = steps.at(i / run % steps.size());
          double& value = snapped.writable<double>()[i];
          value = step * to_whole_number(round_to(DType::f32, value / step), rounding);
        }
        return snapped;
      };
      if (matches(with_inputs(position, {0}, snap), kErrorLeftByMisreading))
        return Pattern{.kind = Pattern::Kind::other_rounding, .node = shown_name(node), .rounding = rounding};
    }
    return std::nullopt;
  }

  /// Tables of one shape, such as sines and cosines, are also tried together.
  std::optional<Pattern> misread_input(std::size_t position, double& budget) const {
    const Node& node = truth_.node(position);
    const double error_left = is_telling() ? kErrorLeftByMisreading : kErrorLeftInFewValues;
    const std::vector<Tensor> inputs = inputs_of(position);
    double cost = got_.size() * (expectation_.work().terms + kTermsPerValue * expectation_.scenario().nodes.size());
    std::vector<NodeList> groups;
    std::map<Shape, NodeList> alike;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      cost += kTermsPerValue * inputs[input].size();
      // Other integers may be extents, which must not grow.
      const bool is_data = is_float(inputs[input].dtype()) || size_of(inputs[input].dtype()) == 1;
      if (inputs[input].size() < 2 || !is_data || traits::is_setting(node, input)) continue;
      groups.push_back({input});
      alike[inputs[input].shape()].push_back(input);
    }
    for (const auto& [shape, group] : alike) {
      if (group.size() > 1) groups.push_back(group);
    }
    for (const auto readings_of : {dropped_tails_of, misreadings_of}) {
      for (const NodeList& group : groups) {
        for (const Misreading& reading : readings_of(inputs[group[0]].shape())) {
          budget -= cost;
          if (budget < 0) return std::nullopt;
          const Change change = [&](const Tensor& tensor) {
            return tensor.shape() == reading.shape ? misread(tensor, reading) : tensor;
          };
          if (!matches(with_inputs(position, group, change), error_left)) continue;
          Pattern pattern{Pattern::Kind::misread_input, node.inputs[group[0]], {}, shown_name(node), reading};
          for (const std::size_t input : std::span(group).subspan(1)) pattern.companions.push_back(node.inputs[input]);
          return pattern;
        }
      }
    }
    return std::nullopt;
  }

  /// Whether enough is wrong to tell one of many changes from chance.
  bool is_telling() const {
    const std::optional<Metrics> metrics = measure_alike(expectation_.value(), got_);
    return metrics && metrics->unequal_count >= kLeastTellingValues;
  }

 private:
  /// With no elements where one is left out.
  std::vector<Tensor> inputs_of(std::size_t position) const {
    std::vector<Tensor> inputs(truth_.node(position).inputs.size());
    Scenario scenario = expectation_.scenario();
    scenario.hooks.on_input = [&](const Node& reader, std::size_t input, const exact::Value& value) {
      if (&reader == &truth_.node(position)) inputs.at(input) = value.tensor;
      return value;
    };
    result_of(scenario);
    return inputs;
  }

  Scenario with_inputs(std::size_t position, const NodeList& inputs, const Change& change) const {
    Scenario scenario = expectation_.scenario();
    scenario.hooks.on_input = [=, node = &truth_.node(position), before = scenario.hooks.on_input](
                                  const Node& reader, std::size_t input, const exact::Value& given) {
      exact::Value value = before ? before(reader, input, given) : given;
      if (&reader != node || std::ranges::count(inputs, input) == 0) return value;
      const Tensor changed = change(value.tensor);
      return is_float(value.type) ? exact::Value(changed, value.type) : exact::Value(changed);
    };
    return scenario;
  }

  Scenario with(std::size_t position, const Node& changed) const {
    Scenario scenario = expectation_.scenario();
    scenario.substitutes[position] = changed;
    // A loop's node runs the same kernel in every iteration.
    const Node& node = truth_.node(position);
    for (const std::size_t other : scenario.nodes) {
      if (other != position && are_repeats(node, truth_.node(other)))
        scenario.substitutes[other] = changed_alike(truth_.node(other), node, changed);
    }
    return scenario;
  }

  Scenario with_attribute(std::size_t position, const std::string& name, const Attribute& value) const {
    Node changed = truth_.node(position);
    changed.attributes[name] = value;
    if (name == "auto_pad") changed.attributes.erase("pads");
    return with(position, changed);
  }

  Scenario without_attribute(std::size_t position, const std::string& name) const {
    Node changed = truth_.node(position);
    changed.attributes.erase(name);
    return with(position, changed);
  }

  /// A maximum drops most of what it reads, so modes that the runtime never used fit too: mirrored padding gives the
  /// same as none.
  bool is_seen_through_selection(std::size_t position) const {
    return std::ranges::any_of(expectation_.scenario().nodes, [&](std::size_t later) {
      const Node& node = truth_.node(later);
      return later > position && traits::kind_of(node) == traits::Kind::selection && !traits::is_elementwise(node);
    });
  }

  std::optional<Tensor> result_of(const Scenario& scenario) const {
    try {
      Tensor result = simulate(truth_, scenario).tensor;
      if (same_extents(result.shape(), got_.shape())) return result;
    } catch (const std::runtime_error&) {
      // The change makes no sense for this node.
    }
    return std::nullopt;
  }

  bool matches(const Scenario& scenario, double error_left = kErrorLeft) const {
    // Where the budget is large, as for masked scores, many changes fit it. The true one also removes the error.
    const std::optional<Tensor> result = result_of(scenario);
    if (!result || !(level_between(*result, got_) < error_left * level_between(expectation_.value(), got_)))
      return false;
    const Expectation expectation(truth_, scenario);
    const Assessment assessment = assess(expectation, expectation.value(), got_);
    return assessment.acceptable() && assessment.score <= kMatchScore;
  }

  /// Gauss-Newton steps on one number. Nothing if the result does not depend on it.
  std::optional<double> best_fit(std::size_t position, const std::string& name, double value) const {
    const Tensor got = converted(got_, DType::f64);
    const bool is_guard = traits::is_guard(name);
    for (int step = 0; step < kFittingSteps && is_float(expectation_.type()); ++step) {
      const double nudge = is_guard && value > 0 ? value * 1e-3 : std::max(std::abs(value) * 1e-3, 1e-9);
      const std::optional<Tensor> here = result_of(with_attribute(position, name, value));
      const std::optional<Tensor> beside = result_of(with_attribute(position, name, value + nudge));
      if (!here || !beside) return std::nullopt;
      double along = 0;
      double squares = 0;
      for (std::int64_t i = 0; i < got.size(); ++i) {
        const double slope = (beside->values<double>()[i] - here->values<double>()[i]) / nudge;
        along += slope * (got.values<double>()[i] - here->values<double>()[i]);
        squares += slope * slope;
      }
      const double move = along / squares;
      // A guard that has shrunk out of sight has no slope left.
      if (!std::isfinite(move)) return step > 0 && is_guard ? std::optional(value) : std::nullopt;
      value = is_guard ? std::max(value + move, value / kMostShrinking) : value + move;
      if (std::abs(move) < 1e-4 * std::abs(value)) break;
    }
    return value;
  }

  /// The best fit with more and more digits. Those that fit as well as any come first, since the budget may admit 0 or
  /// a rough value though the data show another.
  std::vector<Attribute> fitted(std::size_t position, const std::string& name, double start) const {
    const std::optional<double> best = best_fit(position, name, start);
    if (!best) return {};
    std::vector<double> values{0.0};
    const auto add = [&](double value, int digits) {
      const double rounded = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
      if (std::ranges::count(values, rounded) == 0) values.push_back(rounded);
    };
    if (traits::is_guard(name) && *best > 0) add(std::pow(10, std::round(std::log10(*best))), 1);
    for (const int digits : {1, 2, 3, 6}) add(*best, digits);
    const auto error_with = [&](double value) {
      const std::optional<Tensor> result = result_of(with_attribute(position, name, value));
      return result ? level_between(*result, got_) : HUGE_VAL;
    };
    const double least = error_with(*best);
    // Most attributes are not the cause, and need no more trials.
    if (!(least < kErrorLeft * level_between(expectation_.value(), got_))) return {0.0};
    std::ranges::stable_partition(values,
                                  [&](double value) { return error_with(value) <= kErrorOfRoundNumber * least; });
    return {values.begin(), values.end()};
  }

  Truth& truth_;
  const Expectation& expectation_;
  const Tensor& got_;
  const PatternTest& is_wanted_;
};

}  // namespace

std::optional<Pattern> find_neighbour(Truth& truth, const Expectation& expectation, const Tensor& got,
                                      const PatternTest& is_wanted) {
  const Search search(truth, expectation, got, is_wanted);
  if (auto pattern = search.saturated_pairs()) return pattern;
  if (truth.node_names(expectation.scenario().nodes).size() > kMostNodesSearched) return std::nullopt;
  const NodeList nodes = worth_changing(truth, expectation.scenario().nodes);
  for (const auto trial : {&Search::omitted_input, &Search::attribute, &Search::ignored_attribute,
                           &Search::other_operator, &Search::other_rounding, &Search::late_cap}) {
    for (const std::size_t position : nodes) {
      if (auto pattern = (search.*trial)(position)) return pattern;
    }
  }
  return std::nullopt;
}

std::optional<Pattern> find_misread_input(Truth& truth, const Expectation& expectation, const Tensor& got,
                                          const PatternTest& is_wanted) {
  const Search search(truth, expectation, got, is_wanted);
  if (!is_wanted({Pattern::Kind::misread_input}) || expectation.scenario().nodes.size() > kMostNodesSearched)
    return std::nullopt;
  const NodeList nodes = worth_changing(truth, expectation.scenario().nodes);
  if (!is_float(expectation.type()) && !search.is_telling()) return std::nullopt;
  double budget = kMisreadingBudget;
  // The nodes that prepare weights come first, and are the least likely.
  for (auto position = nodes.rbegin(); position != nodes.rend() && budget > 0; ++position) {
    if (auto pattern = search.misread_input(*position, budget)) return pattern;
  }
  return std::nullopt;
}

}  // namespace whydiff
