#include "exact/late_cap.h"

#include <algorithm>
#include <cmath>

#include "exact/evaluate.h"

namespace whydiff::traits {

std::optional<ChangedInput> mask_for_late_cap(const Model& model, const Node& node, const std::vector<Tensor>& inputs) {
  constexpr std::size_t kMask = 3;
  const double cap = node.get<double>("softcap", 0);
  if (node.op_type != "Attention" || !node.domain.empty() || cap <= 0 || inputs.size() <= kMask ||
      node.inputs[kMask].empty()) {
    return std::nullopt;
  }
  const exact::Lookup lookup = [&](const std::string& name) {
    return std::optional(exact::Value(inputs.at(std::ranges::find(node.inputs, name) - node.inputs.begin())));
  };
  // Without a cap, the stages of the scores are plain, plain again, and masked.
  const auto scores = [&](std::int64_t stage) {
    Node probe = node;
    probe.outputs = {"result", "keys", "values", "scores"};
    probe.attributes.erase("softcap");
    probe.attributes["qk_matmul_output_mode"] = stage;
    return rounded_to(exact::evaluate(model, probe, lookup).back().value().tensor, DType::f64);
  };
  try {
    const Tensor plain = scores(0);
    Tensor mask = scores(2);
    for (std::int64_t i = 0; i < mask.size(); ++i) {
      double& value = mask.writable<double>()[i];
      value = cap * (std::tanh(value / cap) - std::tanh(plain.values<double>()[i] / cap));
    }
    return ChangedInput{kMask, mask};
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace whydiff::traits
