#include "twins/packed_weights.h"

#include <random>

#include "exact/product.h"
#include "exact/traits.h"
#include "metrics/metrics.h"
#include "twins/changes.h"

namespace whydiff {
namespace {

/// Blocks of 4 bits or more cost a matrix well under this relative error.
constexpr double kImplausibleError = 0.5;
constexpr std::int64_t kLeastBits = 4;
/// A few random rows show a matrix's error, in a small part of the time that unpacking it takes.
constexpr std::int64_t kRowsTried = 4;

Tensor multiplied(const Truth& converted, const Node& node, const Tensor& rows) {
  const auto lookup = [&](const std::string& name) -> std::optional<exact::Value> {
    if (name == node.inputs[0]) return exact::Value(rows, DType::f32);
    const std::optional<Tensor> constant = constant_of(converted, name);
    return constant ? std::optional(exact::Value(*constant)) : std::nullopt;
  };
  return exact::evaluate(converted.model, node, lookup).at(0).value().tensor;
}

}  // namespace

std::optional<Tensor> unpacked_if_wrong(const Truth& converted, const std::string& result, const Tensor& original) {
  const std::optional<std::size_t> maker = converted.edges.producer(result);
  if (!maker || original.shape().size() != 2 || converted.failures.contains(*maker)) return std::nullopt;
  const Node& node = converted.node(*maker);
  const std::int64_t depth = original.shape()[0];
  if (!traits::multiplies(node) || node.get<std::int64_t>("bits", 0) < kLeastBits ||
      node.get<std::int64_t>("K", 0) != depth || node.get<std::int64_t>("N", 0) != original.shape()[1]) {
    return std::nullopt;
  }
  exact::Reals signs = exact::Reals::uninitialized({kRowsTried, depth});
  std::mt19937 random(depth);
  for (double& sign : signs) sign = random() % 2 == 0 ? 1 : -1;
  const Tensor due = exact::matrix_product(signs.tensor(), original, DType::f64, exact::multiplier({}));
  try {
    if (measure(due, multiplied(converted, node, signs.tensor())).relative_l2 <= kImplausibleError) return std::nullopt;
    exact::Reals identity = exact::Reals::zeros({depth, depth});
    for (std::int64_t i = 0; i < depth; ++i) identity[i * depth + i] = 1;
    return whydiff::converted(multiplied(converted, node, identity.tensor()), original.dtype());
  } catch (const std::runtime_error&) {
    // It reads more than its weights, or exact only borrowed it.
    return std::nullopt;
  }
}

}  // namespace whydiff
