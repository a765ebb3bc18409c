#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "causes/search.h"
#include "exact/traits.h"
#include "ir/operators.h"
#include "ir/origin.h"
#include "metrics/metrics.h"
#include "reproducer/reduction.h"

namespace whydiff {
namespace {

/// Much shorter axes lead to corner cases, such as a window that is larger than its input, with faults of their own.
constexpr std::int64_t kShortestHalved = 16;
/// A fault that barely shows convinces nobody.
constexpr double kLeastShareOfError = 0.5;
/// Odd draws are uniform, which reaches the extremes; even ones are normal.
constexpr int kDraws = 4;

/// Whether the constant holds shapes, axes or indices.
bool is_index(const Tensor& constant) { return constant.dtype() == DType::i64 || constant.dtype() == DType::i32; }

/// The first or the last half of every axis of this extent.
Tensor halved(Tensor tensor, std::int64_t extent, bool keeps_end) {
  const std::int64_t kept = (extent + 1) / 2;
  for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    Shape shape = tensor.shape();
    if (shape[axis] != extent) continue;
    shape[axis] = kept;
    Tensor half = Tensor::uninitialized(tensor.dtype(), shape);
    const std::int64_t stride =
        element_count({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()}) * size_of(half.dtype());
    for (std::int64_t row = 0; row * kept * stride < half.byte_size(); ++row) {
      std::memcpy(half.writable_data() + row * kept * stride,
                  tensor.data() + (row * extent + (keeps_end ? extent - kept : 0)) * stride, kept * stride);
    }
    tensor = half;
  }
  return tensor;
}

Specimen halved(Specimen specimen, std::int64_t extent, bool keeps_end) {
  for (auto& [name, tensor] : specimen.inputs) tensor = halved(tensor, extent, keeps_end);
  for (auto& [name, tensor] : specimen.constants) {
    if (!is_index(tensor)) tensor = halved(tensor, extent, keeps_end);
  }
  return specimen;
}

/// Values of like mean, spread and range. NaN and Inf stay where they are.
Tensor random_like(const Tensor& tensor, bool is_uniform, std::mt19937_64& generator) {
  const SideStatistics like = measure(tensor, tensor).target;
  const bool is_whole = !is_float(tensor.dtype());
  Tensor values = rounded_to(tensor, DType::f64);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  for (double& value : values.writable<double>()) {
    if (!std::isfinite(value)) continue;
    value = like.mean + like.deviation * normal(generator);
    if (is_uniform || !(value >= like.min && value <= like.max))
      value = std::lerp(like.min, like.max, uniform(generator));
    if (is_whole) value = std::round(value);
  }
  return converted(values, tensor.dtype());
}

/// Whether the tensor is weights or data, rather than a setting, one number, or nothing but NaN and Inf.
bool is_replaceable(const Model& model, const Specimen& specimen, const std::string& name, const Tensor& tensor) {
  const SideStatistics values = measure(tensor, tensor).target;
  if (!(values.min < values.max) || (specimen.constants.contains(name) && is_index(tensor))) return false;
  return std::ranges::none_of(specimen.nodes, [&](std::size_t position) {
    const Node& node = model.graph.nodes[position];
    const auto input = std::ranges::find(node.inputs, name);
    return input != node.inputs.end() && traits::is_setting(node, input - node.inputs.begin());
  });
}

}  // namespace

Sighting with_smaller_tensors(Rig& rig, Sighting sighting) {
  const double least_level = kLeastShareOfError * sighting.level();
  for (std::int64_t limit = std::numeric_limits<std::int64_t>::max();;) {
    std::int64_t extent = 0;
    for (const TensorMap* tensors : {&sighting.specimen.inputs, &sighting.specimen.constants}) {
      for (const auto& [name, tensor] : *tensors) {
        for (const std::int64_t one : tensor.shape()) extent = one < limit ? std::max(extent, one) : extent;
      }
    }
    if (extent < kShortestHalved) return sighting;
    limit = extent;
    for (const bool keeps_end : {false, true}) {
      std::optional<Sighting> smaller = rig.observe(halved(sighting.specimen, extent, keeps_end));
      if (!smaller || smaller->level() < least_level) continue;
      sighting = std::move(*smaller);
      break;
    }
  }
}

void list_original_values(const Model& model, const Specimen& specimen, Reproducer& account) {
  for (const TensorMap* tensors : {&specimen.inputs, &specimen.constants}) {
    for (const auto& [name, tensor] : *tensors) {
      // Many indices are data, such as a table of tokens.
      const bool is_data =
          is_replaceable(model, specimen, name, tensor) || (is_index(tensor) && tensor.size() > kShortestHalved);
      (is_data ? account.original_tensors : account.original_settings).push_back(name);
    }
  }
  for (const std::size_t position : specimen.nodes) {
    const Node& node = model.graph.nodes[position];
    const bool holds_values = std::ranges::any_of(node.attributes, [](const auto& attribute) {
      const auto* tensor = std::get_if<Tensor>(&attribute.second);
      const auto* numbers = std::get_if<std::vector<double>>(&attribute.second);
      return (tensor != nullptr && tensor->size() > 1) || (numbers != nullptr && numbers->size() > kShortestHalved);
    });
    if (holds_values || !subgraphs_of(node).empty() || model.functions.contains({node.domain, node.op_type}))
      account.original_nodes.push_back(shown_name(node));
  }
}

Sighting with_random_values(Rig& rig, const Sighting& sighting, Reproducer& account) {
  const Model& model = rig.scene.truth.model;
  Names replaceable;
  for (const TensorMap* tensors : {&sighting.specimen.inputs, &sighting.specimen.constants}) {
    for (const auto& [name, tensor] : *tensors) {
      if (is_replaceable(model, sighting.specimen, name, tensor)) replaceable.push_back(name);
    }
  }
  Sighting best = sighting;
  Names replaced;
  const auto shows_keeping = [&](const Names& kept) {
    Names names = replaceable;
    std::erase_if(names, [&](const std::string& name) { return std::ranges::count(kept, name) > 0; });
    for (int draw = 0; draw < kDraws; ++draw) {
      std::mt19937_64 generator(draw);
      Specimen specimen = sighting.specimen;
      for (const std::string& name : names) {
        Tensor& tensor = (specimen.inputs.contains(name) ? specimen.inputs : specimen.constants).at(name);
        tensor = random_like(tensor, draw % 2 == 1, generator);
      }
      std::optional<Sighting> seen = rig.observe(specimen);
      if (!seen) continue;
      if (names.size() > replaced.size()) std::tie(best, replaced) = std::pair(std::move(*seen), names);
      return true;
    }
    return false;
  };
  if (!replaceable.empty()) account.survives_random_values = shows_keeping({});
  if (account.survives_random_values == false) minimal_subset(replaceable, shows_keeping);
  list_original_values(model, sighting.specimen, account);
  std::erase_if(account.original_tensors,
                [&](const std::string& name) { return std::ranges::count(replaced, name) > 0; });
  return best;
}

}  // namespace whydiff
