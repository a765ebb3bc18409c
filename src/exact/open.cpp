#include "exact/open.h"

#include <algorithm>

#include "exact/scope.h"

namespace whydiff::exact {

std::size_t open_answer(const Call& call, const OpenPoint& point) {
  const auto& choose = call.scope().hooks().on_open;
  const std::size_t answer = choose ? choose(call.node(), point) : 0;
  return answer < point.answers.size() ? answer : 0;
}

void report_undefined(const Call& call, Index output, const Tensor& places, std::string_view why) {
  const Tensor flags = converted(places, DType::boolean);
  if (!call.wants(output) || std::ranges::count(Integers(flags), 1) == 0) return;
  const auto& report = call.scope().hooks().on_undefined;
  if (!report) throw Unsupported(std::string(why));
  Node narrowed = call.node();
  narrowed.outputs = {call.node().outputs[output]};
  report(narrowed, flags);
}

}  // namespace whydiff::exact
