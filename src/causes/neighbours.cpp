#include "causes/neighbours.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "exact/mistakes.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

using cause_facts::Pattern;

/// A neighbour must explain the error well, not just bring it under the threshold.
constexpr double kMatchScore = 2;
constexpr double kErrorLeft = 0.5;
/// Each trial runs the whole scenario, so the nodes of long ones are not searched.
constexpr std::size_t kMostNodesSearched = 16;
constexpr int kFittingSteps = 8;

decltype(Pattern::value) plain_value(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::get<Shape>(value);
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
      // Real attributes have no neighbours, so they are fitted from a typical value.
      const std::vector<Attribute> values = std::holds_alternative<double>(value)
                                                ? fitted(position, name, std::get<double>(value))
                                                : std::vector<Attribute>{value};
      for (const Attribute& candidate : values) {
        if (matches(with_attribute(position, name, candidate)))
          return Pattern{Pattern::Kind::wrong_attribute, name, plain_value(candidate), node.name};
      }
    }
    return std::nullopt;
  }

  std::optional<Pattern> omitted_input(std::size_t position) const {
    const Node& node = truth_.node(position);
    for (std::size_t input = node.inputs.size(); node.inputs.size() > 1 && input-- > 0;) {
      Pattern pattern{Pattern::Kind::omitted_input, node.inputs[input], {}, node.name};
      if (!pattern.name.empty() && is_wanted_(pattern) && matches(with(position, traits::without_input(node, input))))
        return pattern;
    }
    return std::nullopt;
  }

  std::optional<Pattern> other_operator(std::size_t position) const {
    for (const Node& other : traits::lookalikes(truth_.node(position))) {
      Pattern pattern{Pattern::Kind::other_operator, other.op_type, {}, truth_.node(position).name};
      if (is_wanted_(pattern) && matches(with(position, other))) return pattern;
    }
    return std::nullopt;
  }

 private:
  Scenario with(std::size_t position, const Node& changed) const {
    Scenario scenario = expectation_.scenario();
    scenario.substitutes[position] = changed;
    return scenario;
  }

  Scenario with_attribute(std::size_t position, const std::string& name, const Attribute& value) const {
    Node changed = truth_.node(position);
    changed.attributes[name] = value;
    if (name == "auto_pad") changed.attributes.erase("pads");
    return with(position, changed);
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

  bool matches(const Scenario& scenario) const {
    // Where the budget is large, as for masked scores, many changes fit it. The true one also removes the error.
    const std::optional<Tensor> result = result_of(scenario);
    if (!result || !(level_between(*result, got_) < kErrorLeft * level_between(expectation_.value(), got_)))
      return false;
    const Expectation expectation(truth_, scenario);
    const Assessment assessment = assess(expectation, expectation.value(), got_);
    return assessment.acceptable() && assessment.score <= kMatchScore;
  }

  /// Gauss-Newton steps on one number, which is then offered with more and more digits.
  std::vector<Attribute> fitted(std::size_t position, const std::string& name, double value) const {
    const Tensor got = converted(got_, DType::f64);
    for (int step = 0; step < kFittingSteps && is_float(expectation_.type()); ++step) {
      const double nudge = std::max(std::abs(value) * 1e-3, 1e-9);
      const std::optional<Tensor> here = result_of(with_attribute(position, name, value));
      const std::optional<Tensor> beside = result_of(with_attribute(position, name, value + nudge));
      if (!here || !beside) return {};
      double along = 0;
      double squares = 0;
      for (std::int64_t i = 0; i < got.size(); ++i) {
        const double slope = (beside->values<double>()[i] - here->values<double>()[i]) / nudge;
        along += slope * (got.values<double>()[i] - here->values<double>()[i]);
        squares += slope * slope;
      }
      const double move = along / squares;
      if (!std::isfinite(move)) return {};
      value = name == "epsilon" ? std::max(value + move, 0.0) : value + move;
      if (std::abs(move) < 1e-4 * std::abs(value)) break;
    }
    std::vector<Attribute> values{0.0};
    for (const int digits : {1, 2, 3, 6})
      values.emplace_back(std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr));
    return values;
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
  const NodeList& nodes = expectation.scenario().nodes;
  if (truth.node_names(nodes).size() > kMostNodesSearched) return std::nullopt;
  for (const auto trial : {&Search::omitted_input, &Search::attribute, &Search::other_operator}) {
    for (const std::size_t position : nodes) {
      if (auto pattern = (search.*trial)(position)) return pattern;
    }
  }
  return std::nullopt;
}

}  // namespace whydiff
