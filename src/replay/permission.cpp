#include "replay/permission.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/small_types.h"
#include "device/rounding.h"
#include "exact/traits.h"
#include "ir/ggml/types.h"
#include "ir/operators.h"
#include "replay/expectation.h"

namespace whydiff {
namespace {

using replay_facts::Grant;

/// What ONNX Runtime gives to weights that have no blocks of their own.
constexpr std::int64_t kDefaultBlock = 32;
constexpr double kLargestLevel = 127;
/// In steps. Four roundings of f32 can take the largest level this far.
constexpr double kNearTie = kLargestLevel * 0x1p-21;
/// In steps. An integer kernel subtracts the zero points last, and so rounds sums far larger than its result.
constexpr double kKernelRounding = 1.0 / 64;
/// A value has a rounding's trace if it is this many times nearer to the rounded result than that is to the true one.
/// Of the values of a device that rounds in another way, one in twelve are.
constexpr double kNearer = 8;
/// Half of fewer values may be so near by chance.
constexpr std::int64_t kLeastTelling = 16;

/// The node that makes a matrix of float weights from integers, for this product alone.
const Node* dequantizer_of_weights(const Truth& truth, const Node& node) {
  const bool is_matrix_product =
      node.domain.empty() && node.inputs.size() > 1 && !node.attributes.contains("equation") &&
      traits::output_channel_axis(node, 0, 2) == 0 && traits::output_channel_axis(node, 1, 2) == 1;
  if (!is_matrix_product) return nullptr;
  const auto dequantizer_of = [&](const std::string& name) {
    const std::optional<std::size_t> maker = truth.edges.producer(name);
    return maker && traits::dequantizes(truth.node(*maker)) ? &truth.node(*maker) : nullptr;
  };
  const std::string& name = node.inputs[1];
  const Node* source = dequantizer_of(name);
  // Activations that are on a grid already go to an integer kernel as they are.
  if (source == nullptr || source->inputs.empty() || dequantizer_of(node.inputs[0]) != nullptr) return nullptr;
  if (!truth.edges.is_constant(name) || truth.edges.is_output(name) || truth.edges.consumers(name).size() > 1)
    return nullptr;
  const auto levels = truth.facts.find(source->inputs[0]);
  const auto stored = truth.model.graph.initializers.find(source->inputs[0]);
  const bool is_stored = stored != truth.model.graph.initializers.end();
  if (!is_stored && levels == truth.facts.end()) return nullptr;
  const DType type = is_stored ? stored->second.dtype() : levels->second.type;
  const Shape& shape = is_stored ? stored->second.shape() : levels->second.shape;
  return !is_float(type) && bits_of(type) <= 8 && shape.size() == 2 ? source : nullptr;
}

std::optional<Permission> permission_of(const ggml::Type* weights) {
  if (weights == nullptr || weights->plain == DType::f32) return std::nullopt;
  if (weights->plain)
    return Permission{weights->plain == DType::f16 ? 2 : 3, number_of(*weights->plain), kDefaultBlock,
                      Grant::type_of_weights};
  return Permission{4, Number::i8, weights->block, Grant::type_of_weights,
                    weights->block == kDefaultBlock ? DType::f16 : DType::f64};
}

std::optional<Permission> permission_of(const Truth& truth, const Node& node, std::int64_t default_level) {
  if (!traits::multiplies(node)) return std::nullopt;
  if (const auto* type = node.find<std::string>(ggml::kWeightsType)) return permission_of(ggml::type_named(*type));
  const Node* source = default_level > 1 ? dequantizer_of_weights(truth, node) : nullptr;
  const std::int64_t level = source != nullptr ? default_level : node.get<std::int64_t>("accuracy_level", 0);
  if (level < 2 || level > 4) return std::nullopt;
  const auto block = (source != nullptr ? *source : node).get<std::int64_t>("block_size", 0);
  return Permission{level,
                    level == 2   ? Number::f16
                    : level == 3 ? Number::bf16
                                 : Number::i8,
                    block > 0 ? block : kDefaultBlock, source == nullptr ? Grant::attribute : Grant::runtime_default};
}

/// Keeps the coarsest, and of those one that the model itself states.
void find_permission(const Truth& truth, const Node& node, Narrowing& narrowing) {
  const std::optional<Permission> own = permission_of(truth, node, narrowing.default_level);
  const auto rank = [](const Permission& it) { return std::pair(it.level, it.grant); };
  if (own && (!narrowing.permission || rank(*own) > rank(*narrowing.permission))) narrowing.permission = own;
  for (const Graph* graph : subgraphs_of(node)) {
    for (const Node& inner : graph->nodes) find_permission(truth, inner, narrowing);
  }
}

/// Gets a value, what it is rounded to, and the distance between levels there.
using Disturbance = std::function<double(double value, double rounded, double step)>;

exact::Value rounded_input(const Truth& truth, const Narrowing& narrowing, const Node& node, std::size_t position,
                           const exact::Value& value, const Disturbance& disturbance) {
  if (!narrowing.permission || position != 0 || value.tensor.shape().empty()) return value;
  const std::optional<Permission> permission = permission_of(truth, node, narrowing.default_level);
  if (!permission) return value;
  const Tensor given = converted(value.tensor, DType::f64);
  Tensor result = rounded_to(given, DType::f64);
  const std::int64_t row = given.shape().back();
  const bool is_grid = permission->operands == Number::i8;
  const double roundoff = format_of(permission->operands).unit_roundoff;
  for (std::int64_t first = 0, count = 0; first < given.size(); first += count) {
    count = std::min(permission->block, row - first % row);
    const std::span<const double> before = given.values<double>().subspan(first, count);
    const std::span<double> after = result.writable<double>().subspan(first, count);
    round_values(after, permission->operands, {});
    double peak = 0;
    for (const double x : before) peak = std::isfinite(x) ? std::max(peak, std::abs(x)) : peak;
    const double scale = peak / kLargestLevel;
    const double scale_error = scale > 0 ? round_to(permission->scale_type, scale) / scale : 1;
    for (std::int64_t i = 0; i < count; ++i) {
      after[i] *= scale_error;
      // The permission is for fewer digits. A value that overflows through it is the device's own doing.
      if (!std::isfinite(after[i])) after[i] = before[i];
      if (disturbance && std::isfinite(before[i]))
        after[i] +=
            disturbance(before[i], after[i] / scale_error, is_grid ? scale : 2 * roundoff * std::abs(before[i]));
    }
  }
  return {result, value.type};
}

enum class Trace : std::uint8_t { absent, present, unclear };

/// By most of the values, since a fault may spoil the others.
Trace trace_in(const Tensor& got, const Tensor& plain, const Tensor& rounded) {
  if (got.size() != plain.size() || rounded.size() != plain.size() || plain.dtype() != DType::f64)
    return Trace::unclear;
  const Tensor wide = converted(got, DType::f64);
  std::int64_t telling = 0;
  std::int64_t with = 0;
  std::int64_t without = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double reach = std::abs(rounded.values<double>()[i] - plain.values<double>()[i]) / kNearer;
    if (!(reach > kLeastRoundoff * std::abs(plain.values<double>()[i]))) continue;
    ++telling;
    with += std::abs(wide.values<double>()[i] - rounded.values<double>()[i]) < reach ? 1 : 0;
    without += std::abs(wide.values<double>()[i] - plain.values<double>()[i]) < reach ? 1 : 0;
  }
  if (telling < kLeastTelling) return Trace::unclear;
  return 2 * with > telling ? Trace::present : 2 * without > telling ? Trace::absent : Trace::unclear;
}

}  // namespace

double Narrowing::roundoff() const {
  return permission && !is_as_specified ? format_of(permission->operands).unit_roundoff : 0;
}

Narrowing widest_narrowing(const Truth& truth, const NodeList& nodes, std::int64_t default_level) {
  Narrowing narrowing{.default_level = default_level};
  for (const std::size_t position : nodes) find_permission(truth, truth.node(position), narrowing);
  return narrowing;
}

Narrowing narrowing_shown(Truth& truth, Scenario step, const Tensor& got, std::optional<std::int64_t> default_level) {
  Narrowing widest = widest_narrowing(truth, step.nodes, default_level.value_or(kUsualDefaultLevel));
  if (!widest.permission) return {};
  Trace trace = Trace::unclear;
  try {
    step.arithmetic.narrowing = {};
    const Tensor plain = simulate(truth, step).tensor;
    step.arithmetic.narrowing = widest;
    trace = trace_in(got, plain, simulate(truth, step).tensor);
  } catch (const std::runtime_error&) {
    // The step's own test says why it cannot be run.
    return {};
  }
  if (trace == Trace::absent) return {};
  if (trace == Trace::unclear) return widest_narrowing(truth, step.nodes, default_level.value_or(0));
  // Which values are near a tie is known only if the product read the very numbers that were recorded.
  const auto facts = truth.facts.find(step.tensor);
  widest.is_as_specified = widest.permission->operands == Number::i8 && truth.node_names(step.nodes).size() == 1 &&
                           traits::multiplies(truth.node(step.nodes.back())) && facts != truth.facts.end() &&
                           step.arithmetic.roundoff_of(facts->second.type) == kLeastRoundoff;
  return widest;
}

exact::Value narrowed(const Truth& truth, const Narrowing& narrowing, const Node& node, std::size_t position,
                      const exact::Value& value) {
  return rounded_input(truth, narrowing, node, position, value, {});
}

exact::Value narrowed_with_noise(const Truth& truth, const Narrowing& narrowing, const Node& node, std::size_t position,
                                 const exact::Value& value, std::uint64_t seed, double amplitude) {
  if (!narrowing.permission || position != 0) return value;
  std::mt19937 random(seed);
  return rounded_input(truth, narrowing, node, position, value, [&](double x, double rounded, double step) {
    const bool is_near_tie = std::abs(x - rounded) > (0.5 - kNearTie) * step;
    const double doubt = !narrowing.is_as_specified ? std::min(step / 2, std::abs(x))
                         : is_near_tie              ? step
                                                    : kKernelRounding * step;
    return (random() % 2 == 0 ? amplitude : -amplitude) * doubt;
  });
}

}  // namespace whydiff
