#include "replay/readings.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/thresholds.h"
#include "exact/traits.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// Each is a replay of the step, and few steps meet more than one open point.
constexpr std::size_t kMostReadingsTried = 32;

/// By topic: a runtime reads a topic in one way.
using Answers = std::map<std::string, std::size_t, std::less<>>;

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool is_free(const Expectation& expectation, std::int64_t place, double expected, double got) {
  const Expectation::Latitude& latitude = expectation.latitude();
  return (!latitude.undefined.empty() && latitude.undefined[place]) ||
         (latitude.is_blended && std::abs(got - expected) <= 1);
}

bool has_free_values(const Expectation& expectation, const Tensor& expected, const Tensor& got) {
  return (!expectation.latitude().undefined.empty() || expectation.latitude().is_blended) &&
         same_extents(expected.shape(), got.shape()) && got.size() == expectation.value().size();
}

/// `base`, with the values of `other`, which has its type and size, in the places that `takes`.
Tensor merged(const Tensor& base, const Tensor& other, const std::function<bool(std::int64_t)>& takes) {
  Tensor result = Tensor::uninitialized(base.dtype(), base.shape());
  const std::size_t width = size_of(base.dtype());
  for (std::int64_t i = 0; i < base.size(); ++i)
    std::copy_n((takes(i) ? other : base).data() + i * width, width, result.writable_data() + i * width);
  return result;
}

Scenario answering(Scenario scenario, const Answers& answers) {
  scenario.hooks.on_open = [answers](const Node& /*node*/, const exact::OpenPoint& point) {
    const auto answer = answers.find(point.topic);
    return answer == answers.end() ? 0 : answer->second;
  };
  return scenario;
}

/// `evaluate` or `simulate`.
using Run = exact::Value (*)(Truth&, const Scenario&);

/// The scenario's result if every undefined value on the way to it is `filler`.
Tensor result_with(Truth& truth, Scenario scenario, Run run, double filler) {
  TensorMap undefined;
  scenario.hooks.on_undefined = [&](const Node& node, const Tensor& places) { undefined[node.outputs[0]] = places; };
  scenario.hooks.on_output = [&](const Node& node, std::size_t position, const exact::Value& value) {
    const auto places = undefined.extract(node.outputs[position]);
    if (!places || places.mapped().size() != value.tensor.size()) return value;
    Tensor filled = rounded_to(value.tensor, DType::f64);
    for (std::int64_t i = 0; i < filled.size(); ++i) {
      if (places.mapped().at(i) != 0) filled.writable<double>()[i] = filler;
    }
    return exact::Value(is_float(value.type) ? filled : converted(filled, value.type), value.type);
  };
  return run(truth, scenario).tensor;
}

/// Flags the values of the result, `calm`, that are undefined or depend on undefined ones inside the step.
std::vector<bool> reached_by_undefined(Truth& truth, const Scenario& scenario, Run run, const Tensor& calm) {
  std::vector<bool> reached(calm.size());
  for (const double filler : {0.0, 1.0, std::nan("")}) {
    try {
      const Tensor changed = result_with(truth, scenario, run, filler);
      for (std::int64_t i = 0; i < calm.size() && changed.shape() == calm.shape(); ++i)
        reached[i] = reached[i] || !is_same(calm.at(i), changed.at(i));
    } catch (const std::runtime_error&) {
      // A later node cannot take this value, so no device gave it that.
    }
  }
  return reached;
}

Assessment assess_past_undefined(Truth& truth, Expectation& expectation, const Tensor& got, Care care) {
  if (expectation.work().passes_undefined) {
    const Scenario& scenario = expectation.scenario();
    expectation.leave_undefined(reached_by_undefined(truth, scenario, simulate, simulate(truth, scenario).tensor));
  }
  return assess(expectation, got, care);
}

}  // namespace

Tensor without_free_values(const Expectation& expectation, const Tensor& expected, const Tensor& got) {
  if (!has_free_values(expectation, expected, got)) return got;
  const DType type = is_float(expectation.type()) ? DType::f64 : got.dtype();
  const Tensor due = converted(expected, type);
  const Tensor made = converted(got, type);
  return merged(made, due, [&](std::int64_t i) { return is_free(expectation, i, due.at(i), made.at(i)); });
}

void try_other_readings(Truth& truth, Expectation& expectation, Assessment& assessment, const Tensor& got, Care care) {
  if (expectation.work().passes_undefined) assessment = assess_past_undefined(truth, expectation, got, care);
  if (assessment.acceptable()) return;

  // Those that change the fewest answers come first. An answer may lead to further questions.
  std::deque<Answers> queue;
  const auto add_next_to = [&](const Answers& answers, const Expectation& tried) {
    for (const Expectation::Question& question : tried.latitude().questions) {
      for (std::size_t answer = 1; answer < question.answers.size() && !answers.contains(question.topic); ++answer) {
        Answers next = answers;
        next[question.topic] = answer;
        if (std::ranges::count(queue, next) == 0) queue.push_back(std::move(next));
      }
    }
  };
  add_next_to({}, expectation);
  for (std::size_t i = 0; i < std::min(queue.size(), kMostReadingsTried); ++i) {
    const Answers& answers = queue[i];
    try {
      Expectation other(truth, answering(expectation.scenario(), answers));
      if (Assessment result = assess_past_undefined(truth, other, got, care); result.acceptable()) {
        expectation = std::move(other);
        assessment = std::move(result);
        return;
      }
      add_next_to(answers, other);
    } catch (const std::runtime_error&) {
      // The rest of the step does not fit this answer.
    }
  }
}

Tensor with_readings(Truth& truth, Scenario scenario, const std::vector<Reading>& readings, const Tensor& got) {
  scenario.hooks.on_open = [&](const Node& /*node*/, const exact::OpenPoint& point) -> std::size_t {
    for (const Reading& reading : readings) {
      const auto* listed = std::get_if<Reading::Listed>(&reading.answer);
      if (listed == nullptr || listed->topic != point.topic) continue;
      const auto taken = std::ranges::find(point.answers, listed->taken);
      if (taken != point.answers.end()) return taken - point.answers.begin();
    }
    return 0;
  };
  Tensor due = evaluate(truth, scenario).tensor;
  const auto is_listed = [](const Reading& reading) { return std::holds_alternative<Reading::Listed>(reading.answer); };
  if (std::ranges::all_of(readings, is_listed) || !same_extents(due.shape(), got.shape())) return due;

  const std::vector<bool> undefined = reached_by_undefined(truth, scenario, evaluate, due);
  const bool is_blended = !is_float(due.dtype()) && traits::blends(truth.node(scenario.nodes.back()));
  return merged(due, converted(got, due.dtype()),
                [&](std::int64_t i) { return undefined[i] || (is_blended && std::abs(got.at(i) - due.at(i)) <= 1); });
}

std::vector<Reading> readings_in(const Expectation& expectation, const Tensor& got) {
  const Expectation::Latitude& latitude = expectation.latitude();
  std::vector<Reading> readings;
  for (const Expectation::Question& question : latitude.questions) {
    if (question.taken == 0) continue;
    readings.push_back({question.node, question.op_type,
                        Reading::Listed{question.topic, question.answers[0], question.answers[question.taken]}});
  }
  if (!has_free_values(expectation, expectation.value(), got)) return readings;
  Reading::Free values{expectation.scenario().tensor};
  const std::vector<double> budget = expectation.budget();
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double due = expectation.value().at(i);
    const double made = got.at(i);
    const bool agrees = is_same(due, made) ||
                        (is_float(expectation.type()) && std::abs(made - due) <= thresholds::kWrongScore * budget[i]);
    if (agrees || !is_free(expectation, i, due, made)) continue;
    if (values.count++ == 0) std::tie(values.usual, values.taken) = std::pair(due, made);
  }
  if (values.count > 0) readings.push_back({latitude.node, latitude.op_type, values});
  return readings;
}

}  // namespace whydiff
