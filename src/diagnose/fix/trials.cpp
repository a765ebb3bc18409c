#include "diagnose/fix/trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "graph/revision.h"

namespace whydiff {
namespace {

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

void Trials::add_sample(const Sample& sample, TensorMap expected) { cases_.push_back({&sample, std::move(expected)}); }

TensorMap Trials::run(const Model& model, std::size_t sample, const Cache& known, Cache* fresh, std::int64_t room,
                      const std::function<void(const std::string&, const Tensor&)>& see) const {
  const Graph& graph = model.graph;
  const Edges edges(graph);
  const Signatures signatures = signatures_of(graph);
  const TensorMap inputs = cases_[sample].sample->load(original_);
  TensorMap outputs;
  const auto take = [&](const std::string& name, const exact::Value& value) {
    if (value.sequence) return;
    if (edges.is_output(name)) outputs[name] = value.tensor;
    room -= static_cast<std::int64_t>(value.tensor.byte_size());
    if (fresh != nullptr && room >= 0) fresh->emplace(signatures.at(name), value);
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
  walk.hooks.on_output = [](const Node&, std::size_t, const exact::Value& value) {
    return value.sequence || !is_float(value.type) ? value : exact::Value(converted(value.tensor, value.type));
  };
  // Garbage from an overflow can reach a shape or an index. The outputs are then missing, which fails.
  walk.on_failure = [](std::size_t, const std::string&) {};
  walk.after = [&](std::size_t position, exact::Values& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::optional<exact::Value>& value = values[i];
      if (!value) continue;
      take(graph.nodes[position].outputs[i], *value);
      if (see && !value->sequence) see(graph.nodes[position].outputs[i], value->tensor);
    }
  };
  Interpreter(model, options_.timeout).run(edges.nodes_behind(names_of(graph.outputs), is_known), walk);
  return outputs;
}

TrialResult Trials::judge(std::size_t sample, const TensorMap& outputs) const {
  TrialResult worst{true, sample};
  for (const auto& [name, expected] : cases_[sample].expected) {
    const std::optional<Metrics> metrics =
        outputs.contains(name) ? measure_alike(expected, outputs.at(name)) : std::nullopt;
    const bool passes = metrics && options_.requirement.met_by(*metrics);
    const double level = metrics ? error_level(*metrics) : HUGE_VAL;
    if (std::pair(!passes, level) <= std::pair(!worst.passes, worst.level)) continue;
    worst = {passes, sample, name, level,
             fmt::format("output \"{}\"{}: {}", name, cases_.size() > 1 ? " of " + cases_[sample].sample->name : "",
                         metrics ? error_text(*metrics) : "missing, or of another shape")};
  }
  return worst;
}

TrialResult Trials::attempt(const Graph& graph) {
  ++count_;
  const Model model = with_graph(original_, graph);
  // Two generations of every sample's tensors are alive at once.
  const std::int64_t room = options_.memory / (2 * std::ssize(cases_));
  std::vector<Cache> fresh(cases_.size());
  TrialResult worst;
  for (std::size_t step = 0; step < cases_.size() && worst.passes; ++step) {
    const std::size_t sample = (last_failing_ + step) % cases_.size();
    const TrialResult result = judge(sample, run(model, sample, cases_[sample].cache, &fresh[sample], room));
    if (!result.passes || result.level > worst.level) worst = result;
  }
  if (!worst.passes) last_failing_ = worst.sample;
  has_passed_ = has_passed_ || worst.passes;
  for (std::size_t sample = 0; sample < cases_.size() && (worst.passes || !has_passed_); ++sample) {
    if (!fresh[sample].empty()) cases_[sample].cache = std::move(fresh[sample]);
  }
  return worst;
}

std::vector<TrialResult> Trials::verify(const Model& model) const {
  std::vector<TrialResult> results;
  for (std::size_t sample = 0; sample < cases_.size(); ++sample) {
    report_progress("verifying the written model", sample, cases_.size());
    results.push_back(judge(sample, run(model, sample, {}, nullptr, 0)));
  }
  return results;
}

void Trials::observe(const Graph& graph, std::size_t sample,
                     const std::function<void(const std::string&, const Tensor&)>& see) const {
  run(with_graph(original_, graph), sample, {}, nullptr, 0, see);
}

}  // namespace whydiff
