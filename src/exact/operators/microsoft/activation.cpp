// The GELU family. A bias may be left out of each, so that a kernel that drops it can be recognised.

#include "exact/elementwise.h"
#include "exact/operators/microsoft/float_families.h"

namespace whydiff::exact::microsoft {
namespace {

Value biased(const Call& call) { return plus_bias(call, call.float_input(0), 1); }

Outputs gelu(const Call& call) { return standard(call, "Gelu", {biased(call)}); }

Outputs fast_gelu(const Call& call) { return standard(call, "Gelu", {biased(call)}, {{"approximate", "tanh"}}); }

Outputs quick_gelu(const Call& call) {
  return standard(call, "Swish", {call.input(0)}, {{"alpha", call.float_attribute("alpha", 1.702F)}});
}

Outputs bias_split_gelu(const Call& call) {
  const Index half = call.shape_of_rank(0, 3)[2] / 2;
  const std::vector<Value> halves = split_into(biased(call), 2, {half, half});
  return product_of(halves[0], standard(call, "Gelu", {halves[1]}));
}

Outputs bias_add(const Call& call) {
  if (!call.has(2)) return biased(call);
  call.require_shape(2, call.shape(0));
  return sum_of(biased(call), call.float_input(2));
}

constexpr Description kGelu{Kind::function, kAbsoluteError};

constexpr Operator kActivationOperators[] = {
    {"BiasAdd", bias_add, {.kind = Kind::arithmetic, .properties = kCancels, .terms = terms::each_input}, 3},
    {"BiasGelu", gelu, kGelu, 2},
    {"BiasSplitGelu", bias_split_gelu, {Kind::reduction, kAbsoluteError}, 2},
    {"FastGelu", fast_gelu, kGelu, 2},
    {"Gelu", gelu, kGelu},
    {"QuickGelu", quick_gelu, kGelu, 1, "alpha:real"},
};

}  // namespace

Family activation_operators() { return kActivationOperators; }

}  // namespace whydiff::exact::microsoft
