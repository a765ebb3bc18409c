#include "commands/fix/trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "device/simulation.h"
#include "ir/revision.h"
#include "metrics/output.h"

namespace whydiff {
namespace {

/// The error of a sensitive model varies severalfold from one input to another.
constexpr double kWidestMargin = 4;
/// Twice f16's roundoff. An error this small is the plain rounding of many values, which varies far less.
constexpr double kSteadyError = 0x1p-10;
constexpr double kNarrowestMargin = 1.25;

using Signatures = std::unordered_map<std::string, std::size_t>;

/// Equal for two tensors, of any versions of one model, that are computed in the same way.
Signatures signatures_of(const Graph& graph) {
  Signatures signatures;
  const std::hash<std::string> hash;
  for (const ValueInfo& input : graph.inputs) signatures[input.name] = hash(input.name);
  for (const auto& [name, tensor] : graph.initializers)
    signatures[name] = hash(name + std::string(name_of(tensor.dtype())));
  for (const Node& node : graph.nodes) {
    const auto* value = node.find<Tensor>("value");
    std::string recipe = fmt::format("{} {}", node.get<std::int64_t>("to", 0), value ? name_of(value->dtype()) : "");
    for (const std::string& name : node.reads()) recipe += fmt::format(" {}", signatures[name]);
    for (const std::string& name : node.outputs) signatures[name] = hash(fmt::format("{} = {}", name, recipe));
  }
  return signatures;
}

}  // namespace

Requirement stricter(const Requirement& given, double margin) {
  // The cosine falls with the square of the error.
  return {1 - (1 - given.min_cosine) / (margin * margin), given.max_relative_l2 / margin, given.max_mismatch / margin,
          given.atol / margin};
}

void Trials::add_sample(const Sample& sample, TensorMap expected) { cases_.push_back({&sample, std::move(expected)}); }

TensorMap Trials::run(const Model& model, std::size_t sample, const exact::Hooks& hooks, Sharing sharing,
                      const Observer& see) const {
  const Cache& known = sharing.known;
  const Graph& graph = model.graph;
  const Edges edges(graph);
  const Signatures signatures = signatures_of(graph);
  const TensorMap inputs = cases_[sample].sample->load(original_);
  TensorMap outputs;
  const auto take = [&](const std::string& name, const exact::Value& value) {
    if (value.sequence) return;
    if (cases_[sample].expected.contains(name)) outputs[name] = value.tensor;
    sharing.room -= static_cast<std::int64_t>(value.tensor.byte_size());
    if (sharing.fresh != nullptr && sharing.room >= 0) sharing.fresh->emplace(signatures.at(name), value);
  };
  const auto is_known = [&](const std::string& name) {
    return signatures.contains(name) && known.contains(signatures.at(name));
  };
  for (const std::string& name : computed_tensors(graph)) {
    if (is_known(name)) take(name, known.at(signatures.at(name)));
  }
  for (const ValueInfo& output : graph.outputs) {
    for (const TensorMap* given : {&inputs, &graph.initializers}) {
      if (given->contains(output.name)) outputs[output.name] = given->at(output.name);
    }
  }

  Walk walk{[&, given = lookup_in(inputs)](const std::string& name) {
    return is_known(name) ? std::optional(known.at(signatures.at(name))) : given(name);
  }};
  walk.hooks = hooks;
  // Garbage from an overflow can reach a shape or an index. The outputs are then missing, which fails.
  walk.on_failure = [](std::size_t, const std::string&) {};
  walk.after = [&](std::size_t position, exact::Values& values) {
    if (see) see(position, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (const std::optional<exact::Value>& value = values[i]) take(graph.nodes[position].outputs[i], *value);
    }
  };
  Interpreter(model, options_.timeout).run(edges.nodes_behind(names_of(graph.outputs), is_known), walk);
  return outputs;
}

double Trials::full_margin() const {
  return std::clamp(options_.requirement.max_relative_l2 / kSteadyError, kNarrowestMargin, kWidestMargin);
}

double Trials::margin_of(const Metrics& metrics) const {
  for (const double margin : {full_margin(), std::sqrt(full_margin())}) {
    if (stricter(options_.requirement, margin).met_by(metrics)) return margin;
  }
  return options_.requirement.met_by(metrics) ? 1 : 0;
}

TrialResult Trials::judge(std::size_t sample, const TensorMap& outputs) const {
  TrialResult worst{full_margin(), sample};
  for (const auto& [name, expected] : cases_[sample].expected) {
    const bool is_output = edges_.is_output(name);
    if (!is_output && !outputs.contains(name)) continue;
    const std::optional<Metrics> metrics =
        outputs.contains(name) ? measure_output(expected, outputs.at(name)) : std::nullopt;
    TrialResult result{metrics ? margin_of(*metrics) : 0,
                       sample,
                       metrics ? error_level(*metrics) : HUGE_VAL,
                       {name, !is_output, names_samples_ ? cases_[sample].sample->name : "", metrics}};
    if (result.is_worse_than(worst)) worst = std::move(result);
  }
  return worst;
}

TrialResult Trials::attempt(const Graph& graph, double aim) {
  ++count_;
  const Model model = with_graph(original_, graph);
  const exact::Hooks hooks = simulating(device_, model, {.is_mixed = true});
  // Two generations of every sample's tensors are alive at once.
  const std::int64_t room = options_.memory / (2 * std::ssize(cases_));
  std::vector<Cache> fresh(cases_.size());
  TrialResult worst{HUGE_VAL};
  for (std::size_t step = 0; step < cases_.size() && worst.margin >= aim; ++step) {
    const std::size_t sample = (last_failing_ + step) % cases_.size();
    const TrialResult result = judge(sample, run(model, sample, hooks, {cases_[sample].cache, &fresh[sample], room}));
    if (result.is_worse_than(worst)) worst = result;
  }
  const bool passes = worst.margin >= aim;
  if (!passes) last_failing_ = worst.sample;
  has_passed_ = has_passed_ || passes;
  for (std::size_t sample = 0; sample < cases_.size() && (passes || !has_passed_); ++sample) {
    if (!fresh[sample].empty()) cases_[sample].cache = std::move(fresh[sample]);
  }
  return worst;
}

TrialResult Trials::verify(const Model& model) const {
  const exact::Hooks emulation = simulating(device_, model);
  TrialResult worst{HUGE_VAL};
  for (std::size_t sample = 0; sample < cases_.size(); ++sample) {
    report_progress("verifying the written model", sample, cases_.size());
    const TrialResult result = judge(sample, run(model, sample, emulation, {{}, nullptr, 0}));
    if (result.is_worse_than(worst)) worst = result;
  }
  return worst;
}

bool Trials::moves_an_output(const exact::Hooks& hooks) {
  ++count_;
  for (std::size_t sample = 0; sample < cases_.size(); ++sample) {
    const TrialResult result = judge(sample, run(original_, sample, hooks, {{}, nullptr, 0}));
    if (result.margin < full_margin() || result.level > kSteadyError) return true;
  }
  return false;
}

void Trials::observe(const Graph& graph, std::size_t sample, const Observer& see) const {
  const Model model = with_graph(original_, graph);
  run(model, sample, simulating(device_, model, {.is_mixed = true}), {{}, nullptr, 0}, see);
}

}  // namespace whydiff
