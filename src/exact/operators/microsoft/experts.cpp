// A mixture of experts: each token goes through the few small networks that score highest for it.

#include "exact/operators/microsoft/experts.h"

#include <algorithm>
#include <cmath>

#include "exact/elementwise.h"
#include "exact/open.h"
#include "exact/operators/microsoft/float_families.h"
#include "exact/scalar.h"

namespace whydiff::exact::microsoft {
namespace {

struct Routes {
  /// For each expert, its tokens.
  std::vector<Shape> tokens;
  /// [tokens, experts]
  Reals shares;
  /// [tokens, 1]: 1 where the last expert chosen scores the same as the first one left out.
  Integers tied;
};

Routes routes_of(const Call& call) {
  const Shape& shape = call.shape_of_rank(1, 2);
  const Index chosen = call.int_attribute("k", 1);
  require(chosen > 0 && chosen <= shape[1], "k must be between 1 and the number of experts");
  const Integers keys = sort_keys(call.float_input(1).tensor);
  Routes routes{std::vector<Shape>(shape[1]), Reals::copy_of(call.tensor(1)), Integers::zeros({shape[0], 1})};
  for (Index token = 0; token < shape[0]; ++token) {
    const auto scores = keys.row(token, shape[1]);
    Shape order = first_numbers(shape[1]);
    std::ranges::stable_sort(order, std::greater(), [&](Index expert) { return scores[expert]; });
    if (chosen < shape[1] && scores[order[chosen - 1]] == scores[order[chosen]]) routes.tied[token] = 1;
    // Despite their name, router_probs are logits.
    const auto shares = routes.shares.row(token, shape[1]);
    if (call.flag("normalize_routing_weights")) {
      for (const Index expert : part_of(order, chosen)) shares[expert] = -kInf;
    }
    softmax_in_place(shares, call.sums());
    for (const Index expert : part_of(order, 0, chosen)) routes.tokens[expert].push_back(token);
  }
  return routes;
}

Value through(const Call& call, const ExpertLayer& layer, Index expert, const Value& x) {
  const Tensor weights = layer.weights(expert);
  std::optional<Value> bias;
  if (call.has(layer.bias)) {
    call.require_shape(layer.bias, {call.shape(1)[1], weights.shape()[0]});
    bias = Value(sliced(call.float_input(layer.bias).tensor, 0, expert, 1));
  }
  return standard(call, "Gemm", {x, Value(weights), bias}, {{"transB", Index{1}}});
}

Value swiglu(const Call& call, const Tensor& gates, const Tensor& linear) {
  const double alpha = call.float_attribute("activation_alpha", 1);
  const double beta = call.float_attribute("activation_beta", 0);
  const double limit = call.float_attribute("swiglu_limit", HUGE_VALF);
  return Value(combined<double>(gates, linear, [=](double given, double other) {
                 const double gate = smaller(given, limit);
                 return gate * sigmoid(alpha * gate) * (clamped(other, -limit, limit) + beta);
               }).tensor());
}

/// Both halves come from the first layer: in turns, or one after the other.
Value fused_swiglu(const Call& call, const Tensor& both) {
  const Index fusion = call.int_attribute("swiglu_fusion", 0);
  if (fusion != 1 && fusion != 2) throw Unsupported("swiglu needs a third layer, or swiglu_fusion of 1 or 2");
  require(both.shape()[1] % 2 == 0, "a fused swiglu needs an even number of values");
  const Index half = both.shape()[1] / 2;
  const auto part = [&](Index which) {
    return strided(both, {both.shape()[0], half}, {2 * half, fusion == 1 ? 2 : 1}, fusion == 1 ? which : which * half);
  };
  return swiglu(call, part(0), part(1));
}

Value activated(const Call& call, const Value& x, const std::optional<Value>& other) {
  const std::string_view type = call.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"});
  if (type == "swiglu") return other ? swiglu(call, x.tensor, other->tensor) : fused_swiglu(call, x.tensor);
  Value y = x;
  if (type == "relu") y = standard(call, "Relu", {x});
  if (type == "silu") y = standard(call, "Swish", {x});
  if (type == "gelu") {
    const bool by_tanh = open_answer(call, {"the experts' gelu", {"by tanh", "by erf"}}) == 0;
    y = standard(call, "Gelu", {x}, {{"approximate", by_tanh ? "tanh" : "none"}});
  }
  return other ? product_of(y, *other) : y;
}

Outputs moe(const Call& call) {
  const auto layer = [&](Index position) {
    const Shape& shape = call.shape_of_rank(position, 3);
    require(shape[0] == call.shape_of_rank(1, 2)[1], "each expert needs its weights");
    const auto weights = [&call, position, matrix = part_of(shape, 1)](Index expert) {
      return sliced(call.float_input(position).tensor, 0, expert, 1).reshaped(matrix);
    };
    return ExpertLayer{weights, position + 1};
  };
  if (call.shape_of_rank(2, 3)[2] != call.shape_of_rank_at_least(0, 2).back())
    throw Unsupported("MoE's weights are implemented as [experts, outputs, inputs]");
  return mixture_of_experts(call, layer(2), layer(4), call.has(6) ? std::optional(layer(6)) : std::nullopt);
}

constexpr Operator kExpertOperators[] = {
    {"MoE",
     moe,
     {.kind = Kind::product,
      .properties = kApproximated | kSteps | kDiscardsNan,
      .factors = {0, 2, 4, 6},
      .terms = [](const terms::Use& use) { return std::max(extent(use, 2, 2), extent(use, 4, 2)); },
      .channels = terms::channels_second},
     8,
     "normalize_routing_weights:flag k:count swiglu_fusion:count activation_type:relu|gelu|silu|identity "
     "activation_alpha:real activation_beta:real swiglu_limit use_sparse_mixer"},
};

}  // namespace

Value mixture_of_experts(const Call& call, const ExpertLayer& first, const ExpertLayer& second,
                         const std::optional<ExpertLayer>& third) {
  if (call.flag("use_sparse_mixer")) throw Unsupported("the sparse mixer is not specified");
  const Shape& shape = call.shape_of_rank_at_least(0, 2);
  const Shape flat{count_of(shape, 0, call.rank(0) - 1), shape.back()};
  require(call.shape_of_rank(1, 2)[0] == flat[0], "each token needs a row of router_probs");
  const Routes routes = routes_of(call);
  const Index experts = std::ssize(routes.tokens);
  const Tensor x = call.float_input(0).tensor.reshaped(flat);
  Reals y = Reals::zeros(shape);
  for (Index expert = 0; expert < experts; ++expert) {
    const Shape& tokens = routes.tokens[expert];
    if (tokens.empty()) continue;
    const Value own(taken(x, 0, tokens));
    const auto other = third ? std::optional(through(call, *third, expert, own)) : std::nullopt;
    const Value inner = activated(call, through(call, first, expert, own), other);
    const Reals results(through(call, second, expert, inner).tensor);
    require(results.shape()[1] == flat[1], "the experts must give as many values as they get");
    for (Index i = 0; i < results.size(); ++i) {
      const Index token = tokens[i / flat[1]];
      y[token * flat[1] + i % flat[1]] += routes.shares[token * experts + expert] * results[i];
    }
  }
  report_undefined(call, 0, broadcast_to(routes.tied.tensor(), flat).reshaped(shape),
                   "the choice among experts with equal scores is undefined");
  return y.as(call.type(0));
}

Family expert_operators() { return kExpertOperators; }

}  // namespace whydiff::exact::microsoft
