#include "commands/pytorch/trace.h"

#include <algorithm>

namespace whydiff::pytorch {
namespace {

using exact::Kind;

/// Of the nodes that whydiff puts among the host's in an experiment.
constexpr std::int64_t kOpset = 21;

Kind kind_named(const std::string& name) {
  static const std::map<std::string, Kind> kKinds{{"fill", Kind::fill},
                                                  {"move", Kind::move},
                                                  {"selection", Kind::selection},
                                                  {"comparison", Kind::comparison},
                                                  {"cast", Kind::cast},
                                                  {"arithmetic", Kind::arithmetic},
                                                  {"function", Kind::function},
                                                  {"generator", Kind::generator},
                                                  {"product", Kind::product},
                                                  {"reduction", Kind::reduction},
                                                  {"normalization", Kind::normalization},
                                                  {"interpolation", Kind::interpolation}};
  return kKinds.at(name);
}

std::uint32_t property_named(const std::string& name) {
  static const std::map<std::string, std::uint32_t> kProperties{{"steps", exact::kSteps},
                                                                {"limited_domain", exact::kLimitedDomain},
                                                                {"approximated", exact::kApproximated},
                                                                {"absolute_error", exact::kAbsoluteError},
                                                                {"keeps_integers", exact::kKeepsIntegers},
                                                                {"cancels", exact::kCancels},
                                                                {"periodic", exact::kPeriodic}};
  return kProperties.at(name);
}

}  // namespace

HostCall host_call_of(const CallDescription& call) {
  HostCall host{{kind_named(call.kind)}, call.terms, {call.arithmetic.begin(), call.arithmetic.end()}};
  for (const std::string& property : call.properties) host.description.properties |= property_named(property);
  for (const unsigned position : call.factors) host.description.factors.add(position);
  host.description.data = exact::kAllInputs;
  return host;
}

Model hosted_model() { return {.format = ModelFormat::hosted, .opsets = {{"", kOpset}}}; }

Trace::Trace(Options given, Identity ran_on, Evaluator evaluator)
    : options(std::move(given)),
      target(std::move(ran_on)),
      spill(options.memory),
      model(hosted_model()),
      evaluator_(std::move(evaluator)) {}

void Trace::add_result(const std::string& name, const Tensor& tensor) {
  results[name] = spill.keep(name, tensor);
  types_[name] = tensor.dtype();
}

void Trace::add_input(const std::string& name, const Tensor& tensor) {
  model.graph.inputs.push_back({name, tensor.dtype()});
  inputs[name] = tensor;
}

void Trace::add_output(const std::string& name, const Tensor& tensor) {
  if (outputs.insert_or_assign(name, tensor).second) model.graph.outputs.push_back({name, tensor.dtype()});
}

void Trace::add_call(const CallDescription& call) {
  std::vector<DType> types(call.outputs.size());
  std::ranges::transform(call.outputs, types.begin(), [&](const std::string& name) { return types_.at(name); });
  HostCall host = host_call_of(call);
  host.evaluate = [evaluator = evaluator_, position = calls.size(), types](const exact::Values& operands) {
    const std::vector<Tensor> tensors = evaluator(position, operands);
    exact::Values values(types.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool stays = is_float(types[i]) && is_float(tensors.at(i).dtype());
      values[i] = exact::Value(stays ? tensors[i] : converted(tensors.at(i), types[i]), types[i]);
    }
    return values;
  };
  model.graph.nodes.push_back({.name = call.name,
                               .op_type = call.place.op_type,
                               .inputs = call.inputs,
                               .outputs = call.outputs,
                               .host = std::make_shared<const HostCall>(std::move(host))});
  calls.push_back(call);
}

Side Trace::side() const {
  Side side{.identity = target,
            .tensors = results,
            .outputs = outputs,
            .is_as_declared = true,
            .may_have_habits = target.device != "cpu"};
  for (const auto& [name, tensor] : inputs) side.tensors[name] = entry_of(name, tensor);
  // Each wider tensor keeps its own type, but of two narrow ones neither can stand for the other.
  const auto has = [&](DType type) {
    return std::ranges::any_of(types_, [&](const auto& entry) { return entry.second == type; });
  };
  side.identity.precision = has(DType::f16) == has(DType::bf16) ? DType::f32
                            : has(DType::f16)                   ? DType::f16
                                                                : DType::bf16;
  return side;
}

}  // namespace whydiff::pytorch
