#include "causes/permitted.h"

#include <algorithm>
#include <charconv>

#include "causes/reruns.h"
#include "causes/shares.h"
#include "findings/facts/cause.h"

namespace whydiff {

std::optional<std::int64_t> default_accuracy_level(const Side& side) {
  if (!side.spec) return std::nullopt;
  const Spec& spec = *side.spec;
  if (spec.runtime != RuntimeKind::onnxruntime)
    return spec.is_built_in() ? std::optional<std::int64_t>(0) : std::nullopt;
  const auto setting = [](const std::map<std::string, std::string>& settings, const std::string& key) {
    return settings.contains(key) ? settings.at(key) : "";
  };
  const std::string optimisation = setting(spec.options, "opt");
  if (optimisation == "none" || optimisation == "basic" || setting(spec.config, "session.disable_quant_qdq") == "1")
    return 0;
  const std::string text = setting(spec.config, "session.qdq_matmulnbits_accuracy_level");
  std::int64_t level = kUsualDefaultLevel;
  std::from_chars(text.data(), text.data() + text.size(), level);
  return level;
}

std::optional<Finding> explain_permitted_rounding(ReplayedSide& replayed, Names& goals) {
  if (goals.empty()) return std::nullopt;
  Truth& truth = replayed.truth;
  Alterations errors;
  for (const Check& check : replayed.checks) {
    if (check.permission && check.outcome == Check::Outcome::healthy)
      errors[check.tensor] = replayed.replayer.injector(check.tensor, replayed.spill);
  }
  if (errors.empty()) return std::nullopt;
  const Names spoiled = Experiment(on_exact(truth, {}, goals, replayed.requirement))
                            .spoiled_by(on_exact(truth, errors, goals, replayed.requirement));
  if (spoiled.empty()) return std::nullopt;
  std::erase_if(goals, [&](const std::string& goal) { return std::ranges::count(spoiled, goal) > 0; });
  Finding finding{Cause::quantization};
  finding.wrong_side = replayed.side.which;
  finding.confirmed = true;
  cause_facts::Accumulated fact{cause_facts::Accumulated::Kind::permitted, replayed.replayer.precision(), spoiled,
                                largest_shares(truth, errors, spoiled)};
  const auto nodes_of = [&](const std::string& tensor) { return replayed.replayer.scenario(tensor).nodes; };
  place_shares(truth, nodes_of, fact.shares, finding);
  finding.facts.emplace_back(CauseFact{std::move(fact)});
  return finding;
}

}  // namespace whydiff
