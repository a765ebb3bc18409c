#include "exact/operators/hosted.h"

#include "exact/host.h"

namespace whydiff::exact {
namespace {

Outputs ask_host(const Call& call) {
  const HostCall& host = *call.node().host;
  Values inputs(call.input_count());
  for (Index i = 0; i < call.input_count(); ++i) {
    if (!call.has(i)) continue;
    Value input = call.input(i);
    if (call.sums().operands && host.description.factors.contains(i) && is_float(input.type)) {
      Reals factors = Reals::copy_of(input.tensor);
      call.sums().operands(factors.row(0, factors.size()));
      input.tensor = factors.tensor();
    }
    inputs[i] = std::move(input);
  }
  return host.evaluate(inputs);
}

void describe(const Node& node, Description& description) {
  description = node.host->description;
  description.terms = [](const terms::Use& use) { return use.node.host->terms; };
}

}  // namespace

const Operator& hosted_operator() {
  static constexpr Operator kRow{"", ask_host, {.amend = describe}, kAnyNumber};
  return kRow;
}

}  // namespace whydiff::exact
