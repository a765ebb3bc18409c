#include "trace/domains.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "exact/traits.h"
#include "inputs/facts.h"
#include "inputs/made_up.h"
#include "ir/edges.h"
#include "metrics/alike.h"
#include "metrics/metrics.h"
#include "runtime/interpreter.h"

namespace whydiff {
namespace {

/// For logarithms, roots and probabilities; for what must pass 1; for pixels; and for what is negated first.
constexpr std::array<ValueRange, 4> kRanges{{{0.05, 0.95}, {1.5, 4}, {16, 240}, {-0.95, -0.05}}};
/// Each try is a run on exact.
constexpr int kMostTries = 16;

SideStatistics statistics_of(const std::optional<exact::Value>& value) {
  if (!value || value->sequence || !is_float(value->tensor.dtype())) return {};
  return measure(value->tensor, value->tensor).reference;
}

/// The first of the `limited` nodes whose NaN or Inf matters. A model may discard those itself, with Where, or mean
/// -Inf as a mask. Other operators drop NaN in ways that differ between runtimes.
std::optional<std::size_t> first_outside(const Model& model, const Edges& edges, const NodeList& limited,
                                         const TensorMap& inputs, double timeout) {
  NodeList outside;
  NameSet with_nan;
  Names spoiled;
  Walk walk{lookup_in(inputs)};
  walk.on_failure = [](std::size_t /*position*/, const std::string& /*reason*/) {};
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    const Node& node = model.graph.nodes[position];
    const bool is_limited = std::ranges::binary_search(limited, position);
    if (outside.empty() && !is_limited) return;
    const bool reads_nan = std::ranges::any_of(node.inputs, [&](const auto& name) { return with_nan.contains(name); });
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const SideStatistics values = statistics_of(outputs[i]);
      const bool is_finite = values.nan_count + values.inf_count == 0;
      if (values.nan_count > 0) with_nan.insert(node.outputs[i]);
      if (is_limited && !is_finite) outside.push_back(position);
      const bool drops_nan = reads_nan && values.nan_count == 0 && !traits::may_discard_nan(node);
      if (drops_nan || (!is_finite && edges.is_output(node.outputs[i]))) spoiled.push_back(node.outputs[i]);
    }
  };
  Interpreter(model, timeout).run(edges.nodes_behind(names_of(model.graph.outputs)), walk);
  const NodeList upstream = edges.nodes_behind(spoiled);
  const auto first = std::ranges::find_if(
      outside, [&](std::size_t position) { return std::ranges::binary_search(upstream, position); });
  return first == outside.end() ? std::nullopt : std::optional(*first);
}

/// Normal values become uniform ones, in the same order.
Tensor moved_into(ValueRange range, const Tensor& normal) {
  Tensor values = rounded_to(normal, DType::f64);
  for (double& value : values.writable<double>()) {
    value = range.low + (range.high - range.low) * std::erfc(-value / std::numbers::sqrt2) / 2;
  }
  return converted(values, normal.dtype());
}

Names varied_floats_behind(const Model& model, const Edges& edges, std::size_t position, const TensorMap& inputs) {
  NameSet read;
  for (const std::size_t earlier : edges.nodes_behind(model.graph.nodes[position].outputs)) {
    for (const std::string& name : model.graph.nodes[earlier].reads()) read.insert(name);
  }
  Names names;
  for (const auto& [name, tensor] : inputs) {
    // A mask of ones must stay that.
    const bool is_ones = tensor.size() > 0 && tensor.at(0) == 1 && tensor.at(tensor.size() - 1) == 1;
    if (read.contains(name) && is_float(tensor.dtype()) && !is_ones) names.push_back(name);
  }
  return names;
}

void fit_to_domains(const Model& model, Sample& made_up, double timeout, Facts& notes) {
  const Edges edges(model.graph);
  NodeList limited;
  for (std::size_t position = 0; position < model.graph.nodes.size(); ++position) {
    const Node& node = model.graph.nodes[position];
    if (traits::has_limited_domain(node) && !edges.is_constant(node.outputs.at(0))) limited.push_back(position);
  }
  if (limited.empty()) return;
  const TensorMap normal = made_up.load(model);
  TensorMap inputs = normal;
  std::optional<std::size_t> outside = first_outside(model, edges, limited, inputs, timeout);
  // A range is kept if the first operator that it fails is a later one, whose own inputs are then tried.
  std::size_t next = 0;
  for (int tries = 0; outside && next < kRanges.size() && tries < kMostTries; ++tries) {
    const Names names = varied_floats_behind(model, edges, *outside, normal);
    if (names.empty()) break;
    const ValueRange range = kRanges.at(next++);
    TensorMap trial = inputs;
    for (const std::string& name : names) trial[name] = moved_into(range, normal.at(name));
    const std::optional<std::size_t> then = first_outside(model, edges, limited, trial, timeout);
    if (then && *then <= *outside) continue;
    for (const std::string& name : names) made_up.ranges[name] = range;
    std::tie(inputs, outside, next) = std::tuple(std::move(trial), then, 0);
  }
  for (const auto& [name, range] : made_up.ranges) {
    made_up.entries[name] = entry_of(name, inputs.at(name));
    notes.emplace_back(InputFact{input_facts::KeptInDomain{name, range.low, range.high}});
  }
  if (outside) made_up.outside_domain = model.graph.nodes[*outside].outputs[0];
}

/// Whether an integer result has wrapped around, which runtimes do in their own ways.
bool wraps(const Model& model, const Node& node, const TensorMap& operands, const exact::Value& result) {
  if (is_float(result.type) || result.type == DType::boolean || traits::is_quantized(node)) return false;
  const double limit = std::ldexp(1, 8 * static_cast<int>(size_of(result.type)) - 1);
  if (traits::is_cast(node)) {
    const Tensor& operand = operands.at(node.inputs[0]);
    return peak_of(operand) >= limit && peak_of(operand) != peak_of(result.tensor);
  }
  if (traits::is_exact(model, node)) return false;
  const exact::Lookup as_reals = [&](const std::string& name) -> std::optional<exact::Value> {
    if (!operands.contains(name)) return std::nullopt;
    const bool is_axes = traits::kind_of(node) == traits::Kind::reduction && name != node.inputs[0];
    return exact::Value(is_axes ? operands.at(name) : converted(operands.at(name), DType::f64));
  };
  try {
    return peak_of(exact::evaluate(model, node, as_reals).at(0).value().tensor) >= limit;
  } catch (const std::runtime_error&) {
    // It takes only integers, as a remainder does.
    return false;
  }
}

}  // namespace

std::vector<Sample> usable_samples(const Model& model, const InputRequest& request, double timeout, Facts& notes) {
  std::vector<Sample> samples = gather_samples(model, request, notes);
  if (!request.gives_any()) fit_to_domains(model, samples[0], timeout, notes);
  return samples;
}

TensorMap made_up_like(const Sample& first, const Model& model, const InputRequest& request) {
  Facts said_before;
  TensorMap inputs = gather_samples(model, request, said_before)[0].load(model);
  for (const auto& [name, range] : first.ranges) inputs[name] = moved_into(range, inputs.at(name));
  return inputs;
}

Sample unusual_sample(const Sample& ordinary, const Model& model, const InputRequest& request, Purpose purpose,
                      Facts& notes) {
  Sample sample = make_up_sample(model, parse_shapes(model, request.shapes), request.seed, purpose, notes);
  for (const auto& [name, range] : ordinary.ranges) {
    sample.entries[name] = varies_values(purpose) ? ordinary.entries.at(name)
                                                  : entry_of(name, moved_into(range, load(sample.entries, name)));
  }
  return sample;
}

bool is_fair(const Model& model, const TensorMap& inputs, double timeout) {
  bool fair = true;
  TensorMap operands;
  Walk walk{lookup_in(inputs)};
  walk.on_failure = [&](std::size_t /*position*/, const std::string& /*reason*/) { fair = false; };
  walk.hooks.on_input = [&](const Node& node, std::size_t position, const exact::Value& value) {
    operands[node.inputs[position]] = value.tensor;
    return value;
  };
  walk.after = [&](std::size_t position, exact::Values& outputs) {
    for (const std::optional<exact::Value>& output : outputs) {
      if (!fair || !output || output->sequence) continue;
      fair = is_float(output->type)
                 ? statistics_of(output).nan_count == 0 && peak_of(output->tensor) <= format_of(output->type).largest
                 : !wraps(model, model.graph.nodes[position], operands, *output);
    }
    operands.clear();
  };
  Interpreter(model, timeout).run(Edges(model.graph).nodes_behind(names_of(model.graph.outputs)), walk);
  return fair;
}

}  // namespace whydiff
