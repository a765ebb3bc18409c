#include "causes/neighbours.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "exact/mistakes.h"
#include "ir/operators.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// A neighbour must explain the error well, not just bring it under the threshold.
constexpr double kMatchScore = 2;
constexpr double kErrorLeft = 0.5;
/// Each trial runs the whole scenario, so long ones are not searched.
constexpr std::size_t kMostNodesSearched = 16;
constexpr int kFittingSteps = 8;

const std::vector<Names> kRelatedOperators{
    {"MaxPool", "AveragePool"},
    {"GlobalMaxPool", "GlobalAveragePool"},
    {"Identity", "Relu", "LeakyRelu", "Gelu", "Elu", "Abs", "Softplus"},
    {"Sigmoid", "HardSigmoid", "Tanh", "Erf"},
    {"Floor", "Ceil", "Round"},
    {"Add", "Sub", "Mul", "Div"},
    {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2"},
    {"Softmax", "LogSoftmax"},
};

std::string value_text(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{:g}", *real);
  Names parts;
  for (const std::int64_t number : std::get<Shape>(value)) parts.push_back(std::to_string(number));
  return fmt::format("[{}]", joined(parts, ", "));
}

class Search {
 public:
  Search(Truth& truth, const Expectation& expectation, const Tensor& got, std::size_t position)
      : truth_(truth), expectation_(expectation), got_(got), position_(position), node_(truth.node(position)) {}

  std::optional<Pattern> attribute() const {
    for (auto [name, value] : traits::attribute_choices(node_, expectation_.value().shape().size())) {
      // Real attributes have no neighbours, so they are fitted from a typical value.
      const std::vector<Attribute> values =
          std::holds_alternative<double>(value) ? fitted(name, std::get<double>(value)) : std::vector<Attribute>{value};
      for (const Attribute& candidate : values) {
        if (!matches(with(name, candidate))) continue;
        const std::string text = value_text(candidate);
        return found("wrong-attribute", fmt::format("attribute {} = {}", name, text),
                     {{"attribute", name}, {"value", text}});
      }
    }
    return std::nullopt;
  }

  std::optional<Pattern> omitted_input() const {
    for (std::size_t input = node_.inputs.size(); input-- > 0;) {
      if (node_.inputs[input].empty() || node_.inputs.size() < 2) continue;
      Node changed = node_;
      changed.inputs[input] = "";
      if (is_op(node_, {"Add", "Sub", "Mul", "Div"}))
        changed = {node_.name, "Identity", "", {node_.inputs[1 - input]}, node_.outputs};
      if (!matches(changed)) continue;
      return found("omitted-input", fmt::format("without its input \"{}\"", node_.inputs[input]),
                   {{"omitted_input", node_.inputs[input]}});
    }
    return std::nullopt;
  }

  std::optional<Pattern> other_operator() const {
    for (const Names& family : kRelatedOperators) {
      if (std::ranges::find(family, node_.op_type) == family.end()) continue;
      for (const std::string& op_type : family) {
        Node changed = node_;
        changed.op_type = op_type;
        if (op_type != node_.op_type && matches(changed)) {
          return found("other-operator", "the operator " + op_type, {{"operator", op_type}});
        }
      }
    }
    return std::nullopt;
  }

 private:
  Pattern found(const std::string& kind, const std::string& change, Evidence evidence) const {
    evidence.push_back({"matching_node", node_.name});
    const bool alone = truth_.node_names(expectation_.scenario().nodes).size() == 1;
    const std::string subject = kind == "omitted-input" ? "the operator " : "";
    return {kind, fmt::format("The result matches {}{}{}.", subject, change, alone ? "" : " at " + node_.name),
            evidence};
  }

  Node with(const std::string& name, const Attribute& value) const {
    Node changed = node_;
    changed.attributes[name] = value;
    if (name == "auto_pad") changed.attributes.erase("pads");
    return changed;
  }

  std::optional<Tensor> result_of(const Node& changed) const {
    Scenario scenario = expectation_.scenario();
    scenario.substitutes[position_] = changed;
    try {
      Tensor result = evaluate(truth_, scenario).tensor;
      if (same_extents(result.shape(), got_.shape())) return result;
    } catch (const std::runtime_error&) {
      // The change makes no sense for this node.
    }
    return std::nullopt;
  }

  bool matches(const Node& changed) const {
    // Where the budget is large, as for masked scores, many changes fit it. The true one also removes the error.
    const std::optional<Tensor> result = result_of(changed);
    if (!result || !(level_between(*result, got_) < kErrorLeft * level_between(expectation_.value(), got_)))
      return false;
    Scenario scenario = expectation_.scenario();
    scenario.substitutes[position_] = changed;
    const Expectation expectation(truth_, scenario);
    const Assessment assessment = assess(expectation, expectation.value(), got_);
    return assessment.acceptable() && assessment.score <= kMatchScore;
  }

  /// Gauss-Newton steps on one number, which is then offered with more and more digits.
  std::vector<Attribute> fitted(const std::string& name, double value) const {
    const Tensor got = converted(got_, DType::f64);
    for (int step = 0; step < kFittingSteps && is_float(expectation_.type()); ++step) {
      const double nudge = std::max(std::abs(value) * 1e-3, 1e-9);
      const std::optional<Tensor> here = result_of(with(name, value));
      const std::optional<Tensor> beside = result_of(with(name, value + nudge));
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
  std::size_t position_;
  const Node& node_;
};

}  // namespace

std::optional<Pattern> find_neighbour(Truth& truth, const Expectation& expectation, const Tensor& got) {
  const NodeList& nodes = expectation.scenario().nodes;
  if (truth.node_names(nodes).size() > kMostNodesSearched) return std::nullopt;
  for (const auto trial : {&Search::omitted_input, &Search::attribute, &Search::other_operator}) {
    for (const std::size_t position : nodes) {
      if (auto pattern = (Search(truth, expectation, got, position).*trial)()) return pattern;
    }
  }
  return std::nullopt;
}

}  // namespace whydiff
