#include "commands/fix/quantized/yardstick.h"

#include <algorithm>
#include <cmath>

#include "commands/fix/trials.h"
#include "core/error.h"
#include "decoders/logits.h"
#include "decoders/vocabulary.h"
#include "ir/operators.h"
#include "metrics/metrics.h"
#include "metrics/output.h"
#include "twins/twin.h"

namespace whydiff::requantize {
namespace {

/// Stands for a requirement that no loosening would meet.
constexpr double kLargestStrain = 1e3;
constexpr int kHalvings = 20;

TensorMap outputs_of(const Model& model, const Names& goals, Walk walk, double timeout) {
  TensorMap outputs;
  for (const std::string& goal : goals) {
    const bool is_constant = model.graph.initializers.contains(goal);
    const auto given = is_constant ? exact::Value(model.graph.initializers.at(goal)) : walk.outside(goal);
    if (given) outputs[goal] = given->tensor;
  }
  walk.after = [&](std::size_t position, exact::Values& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::string& name = model.graph.nodes[position].outputs[i];
      const std::optional<exact::Value>& value = values[i];
      if (value && !value->sequence && std::ranges::count(goals, name) > 0) outputs[name] = value->tensor;
    }
  };
  Interpreter(model, timeout).run(Edges(model.graph).nodes_behind(goals), walk);
  return outputs;
}

}  // namespace

Yardstick::Yardstick(const Model& original, const Model& twin, const std::vector<Sample>& samples, KlLimit max_kl,
                     const Options& options)
    : original_(original), samples_(samples), max_kl_(max_kl), options_(options), spill_(options.memory / 4) {
  const Twin names(original.graph, twin.graph);
  const std::optional<std::string> logits = generation::token_logits_of(original.graph);
  is_decoder_ = logits.has_value();
  for (const std::string& output : names_of(twin.graph.outputs)) {
    if (!logits || names.original_output(output) == logits) goals_[output] = names.original_output(output);
  }
  if (std::ranges::any_of(original.graph.nodes, draws_random_numbers))
    throw Error("{} draws random numbers, so it cannot verify a repair. Export it in inference mode.", original.path);
}

const Recording& Yardstick::expected(std::size_t sample) {
  if (expected_.contains(sample)) return expected_.at(sample);
  Names goals;
  for (const auto& [name, original_name] : goals_) goals.push_back(original_name);
  const TensorMap given = inputs(sample);
  TensorMap outputs;
  try {
    outputs = outputs_of(original_, goals, {lookup_in(given)}, options_.timeout);
  } catch (const exact::Unsupported& lack) {
    throw Error("exact cannot run {}, so a repair cannot be verified: {}", original_.path, as_sentence(lack.what()));
  }
  Recording kept;
  for (const auto& [name, original_name] : goals_) {
    const auto output = outputs.find(original_name);
    if (output == outputs.end() ||
        (output->second.size() > 0 && measure(output->second, output->second).finite_count == 0)) {
      throw Error("output \"{}\" of {} holds no finite number on {}, so it cannot verify a repair. Give real inputs.",
                  original_name, original_.path, samples_[sample].name);
    }
    kept[name] = spill_.keep(name, output->second);
  }
  return expected_[sample] = std::move(kept);
}

TensorMap Yardstick::run(const Model& model, std::size_t sample, const exact::Hooks& hooks) const {
  Names goals;
  for (const auto& [name, original_name] : goals_) goals.push_back(name);
  const TensorMap given = inputs(sample);
  // A coarse value can reach a shape or an index.
  return outputs_of(model, goals, {.outside = lookup_in(given), .hooks = hooks, .on_failure = [](auto&&...) {}},
                    options_.timeout);
}

Accuracy Yardstick::judge_values(const Tensor& due, const Tensor& got) const {
  const std::optional<Metrics> metrics = measure_output(due, got);
  if (!metrics) return {kLargestStrain, HUGE_VAL};
  const auto is_met = [&](double strain) { return stricter(options_.requirement, 1 / strain).met_by(*metrics); };
  auto [too_strict, enough] = is_met(1) ? std::pair(1 / kLargestStrain, 1.0) : std::pair(1.0, kLargestStrain);
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = std::sqrt(too_strict * enough);
    (is_met(middle) ? enough : too_strict) = middle;
  }
  return {enough, error_level(*metrics), {.metrics = metrics}};
}

Accuracy Yardstick::judge_logits(const Tensor& due, const Tensor& got, std::size_t sample) const {
  if (due.shape() != got.shape()) return {kLargestStrain, HUGE_VAL, {}, HUGE_VAL};
  const std::vector<bool> counts = generation::rows_of_tokens(due, inputs(sample));
  double largest = 0;
  double sum = 0;
  for (std::int64_t row = 0; row < std::ssize(counts); ++row) {
    if (!counts[row]) continue;
    const double kl = generation::compare(generation::Distribution(due, row), generation::Distribution(got, row)).kl;
    // That is where both sides are NaN.
    if (std::isnan(kl)) continue;
    largest = std::max(largest, kl);
    sum += kl;
  }
  const double mean = sum / std::max(static_cast<double>(std::ranges::count(counts, true)), 1.0);
  const double limited = max_kl_.is_of_mean ? mean : largest;
  // The divergence grows with the square of an error.
  return {limited == 0 ? 0 : std::min(std::sqrt(limited / max_kl_.nats), kLargestStrain), largest, {}, mean};
}

Accuracy Yardstick::judge(std::size_t sample, const TensorMap& outputs) {
  Accuracy worst{-1};
  for (const auto& [name, original_name] : goals_) {
    const Tensor due = load(expected(sample), name);
    const Tensor got = outputs.contains(name) ? outputs.at(name) : Tensor();
    Accuracy one = is_decoder_ ? judge_logits(due, got, sample) : judge_values(due, got);
    one.worst.tensor = original_name;
    if (one.strain > worst.strain) worst = std::move(one);
  }
  worst.worst.sample = samples_.size() > 1 ? samples_[sample].name : "";
  worst.samples = 1;
  return worst;
}

}  // namespace whydiff::requantize
