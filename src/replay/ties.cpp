#include "replay/ties.h"

#include <algorithm>
#include <cmath>

#include "exact/layout.h"
#include "exact/quantized.h"
#include "exact/traits.h"

namespace whydiff {
namespace {

/// A kernel may count the levels from the end of an 8-bit range, and must hold the tie there too.
constexpr double kLevels = 256;

/// Only such a scale has an exact reciprocal and exact multiples.
bool is_power_of_two(double scale) {
  int exponent = 0;
  return std::abs(std::frexp(scale, &exponent)) == 0.5;
}

}  // namespace

std::vector<bool> exact_ties(const Truth& truth, const Scenario& scenario, const std::vector<Tensor>& inputs) {
  const Node& quantizer = truth.node(scenario.nodes.back());
  const Arithmetic& arithmetic = scenario.arithmetic;
  if (!traits::is_quantizer(quantizer) || inputs.size() < 2 || arithmetic.requantizes || arithmetic.stores_integers())
    return {};
  // A sum or a product that comes out as a short number in f64 was not rounded on the way.
  const auto is_plain = [&](std::size_t position) {
    const Node& node = truth.node(position);
    return traits::is_exact(truth.model, node) || traits::keeps_integers(node) || traits::dequantizes(node) ||
           &node == &quantizer;
  };
  const exact::Reals own_scales(inputs[1]);
  if (!std::ranges::all_of(scenario.nodes, is_plain) || std::ranges::none_of(own_scales, is_power_of_two)) return {};
  const exact::Reals x(inputs[0]);
  const exact::Reals scales(exact::broadcast_to(exact::spread(quantizer, x.shape(), own_scales.tensor()), x.shape()));
  const DType storage = coarser(arithmetic.least_precise, arithmetic.storage_of(DType::f32));
  const auto is_held = [&](double value) { return round_to(storage, value) == value; };
  std::vector<bool> ties(x.size());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const double steps = std::abs(x[i] / scales[i]);
    ties[i] =
        steps - std::floor(steps) == 0.5 && is_power_of_two(scales[i]) && is_held(x[i]) && is_held(steps + kLevels);
  }
  return ties;
}

}  // namespace whydiff
