#include "runtime/worker_placement.h"

#include <algorithm>

namespace whydiff {
namespace {

Names lines_of(const std::string& text) { return text.empty() ? Names{} : split(text, '\n'); }

}  // namespace

std::optional<DType> asked_precision_of(const Spec& spec) {
  if (spec.runtime != RuntimeKind::openvino) return std::nullopt;
  if (spec.options.contains("precision")) return dtype_named(spec.options.at("precision"));
  const auto hint = spec.config.find("INFERENCE_PRECISION_HINT");
  if (hint == spec.config.end()) return std::nullopt;
  // OpenVINO also takes "FP16" and "BF16".
  std::string name = lower_case(hint->second);
  std::erase(name, 'p');
  return dtype_named(name);
}

void read_placement(std::map<std::string, std::string> facts, std::int64_t model_nodes, Identity& identity) {
  identity.device = facts["device"];
  identity.precision = dtype_named(facts["precision"]);
  identity.placement.reset();
  if (!facts.contains("asked")) return;
  Placement& placement = identity.placement.emplace(
      Placement{facts["asked"], std::nullopt, lines_of(facts["others"]), lines_of(facts["fallen_nodes"])});
  if (!facts.contains("own_nodes")) {
    if (!placement.others.empty()) placement.share = 0;
  } else if (placement.others.empty()) {
    placement.share = 1;
  } else if (!facts["own_nodes"].empty()) {
    // A provider that compiles its part of the model counts all of that as one node.
    const std::int64_t fallen = std::ssize(placement.fallen_nodes);
    const std::int64_t all = std::max<std::int64_t>(model_nodes, fallen + std::stoll(facts["own_nodes"]));
    placement.share = 1 - static_cast<double>(fallen) / static_cast<double>(all);
  }
}

}  // namespace whydiff
