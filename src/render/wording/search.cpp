#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "findings/facts/search.h"
#include "render/wording/families.h"
#include "render/wording/metrics.h"
#include "runtime/spec_syntax.h"

namespace whydiff {
namespace {

using namespace search_facts;

std::string these_nodes(const Finding& finding) { return finding.nodes.size() == 1 ? "this node" : "these nodes"; }

void word(const FailurePlace& fact, const Finding& finding, Wording& wording) {
  using enum FailurePlace::Kind;
  const auto say = [&](std::string sentence) { wording.details.insert(wording.details.begin(), std::move(sentence)); };
  if (fact.needs_other_inputs) {
    say("It happens only after earlier calls with other inputs, in the same session.");
    wording.evidence.push_back({"varies_with", std::string("earlier-inputs")});
  }
  if (!fact.op_type.empty()) wording.evidence.insert(wording.evidence.begin(), {"op_type", fact.op_type});
  switch (fact.kind) {
    case any_model: return say("The same happens with a model that has no nodes, so this model is not the cause.");
    case once: return say("It did not happen again in new sessions with the same model.");
    case not_narrowed: say("No part of the model shows it by itself."); break;
    case unimplemented:
      say(fmt::format("The runtime says that it does not implement this {}, or not with these types.", fact.op_type));
      wording.evidence.push_back({"unimplemented", true});
      wording.advice = "Export the model without this operator, or with other types, or run it on another device.";
      return;
    case nodes:
      say(finding.nodes.size() == 1 ? fmt::format("This {} is the first node that it cannot run.", fact.op_type)
                                    : "These nodes are enough to make it happen, cut out of the model.");
      break;
  }
  if (fact.exact_runs_it) say("whydiff's own evaluator runs this model on these inputs, so they are valid.");
  if (finding.cause != Cause::hang && fact.kind == nodes) {
    wording.advice =
        fmt::format("Report it to the runtime's maintainers. Until it is fixed, replace {}.", these_nodes(finding));
  }
}

void word(const Variation& fact, const Finding& finding, Wording& wording) {
  using enum Variation::Kind;
  constexpr std::array kNames{"call-number", "earlier-inputs", "chance", "unknown"};
  wording.evidence.push_back({"varies_with", std::string(kNames.at(static_cast<std::size_t>(fact.kind)))});
  if (!finding.nodes.empty()) {
    wording.details.push_back(fmt::format("\"{}\" is the first tensor that varies, and it starts in {}.",
                                          finding.tensor, these_nodes(finding)));
  }
  switch (fact.kind) {
    case call_number:
      wording.details.push_back(fmt::format(
          "It depends on the call's number: call {} differs from the first{}, and each call gives the same in every "
          "new session.",
          fact.call, fact.first_call_is_right ? ", which is right" : ""));
      wording.evidence.push_back({"first_changed_call", fact.call});
      break;
    case earlier_inputs:
      wording.details.emplace_back(
          "It depends on earlier calls: a session that has run other inputs gives another result than a new one.");
      break;
    case chance:
      wording.details.emplace_back("It does not follow the call's number: the same call differs between sessions.");
      wording.advice =
          "Suspect a race, or memory that is read before it is written. Report it to the runtime's maintainers.";
      return;
    case rare:
      wording.details.emplace_back("It did not show in every new session, so no setting could be tried against it.");
      wording.advice = "A rare fault needs many requests to show again.";
      return;
  }
  wording.advice =
      "Suspect state that a call leaves behind, such as an overwritten weight or a kept buffer. Report it to the "
      "runtime's maintainers.";
}

void word(const WrongUntouched& fact, const Finding& finding, Wording& wording) {
  const std::string error = fact.error ? error_text(*fact.error) : "another shape";
  wording.summary =
      fmt::format("Output \"{}\" fails in the model as it is, but is right when every inner tensor is made an output.",
                  fact.output);
  wording.advice = "Report it to the runtime's maintainers.";
  if (fact.error) wording.evidence.push_back({"relative_l2", fact.error->relative_l2});
  if (fact.varies_by_session) {
    wording.summary = fmt::format("Output \"{}\" fails in one session, and is right in another.", fact.output);
    wording.evidence.push_back({"varies_with", std::string("session")});
  }
  if (finding.nodes.empty()) {
    wording.details.push_back(fmt::format("Here: {}. No part of the model shows it by itself.", error));
    return;
  }
  wording.details.push_back(fmt::format("Cut out of the model and run together, {} change{} \"{}\": {}.",
                                        these_nodes(finding), finding.nodes.size() == 1 ? "s" : "", finding.tensor,
                                        error));
  if (!fact.is_legal) return;
  wording.details.emplace_back("That is within what rounding allows them together, so no operator is shown wrong.");
  wording.advice = "The model is sensitive to how these nodes round. Keep them in higher precision.";
}

std::string change_text(const SettingTried& remedy) {
  if (remedy.kind == SettingTried::Kind::passes) return joined(remedy.names, " and ") + " off";
  if (remedy.kind != SettingTried::Kind::exposure) return remedy.setting;
  Names quoted;
  for (const std::string& name : remedy.names) quoted.push_back(fmt::format("\"{}\"", name));
  return listed(quoted, kNamesListed) + " among the model's outputs";
}

void word(const search_facts::SettingsTried& fact, const Finding& /*finding*/, Wording& wording) {
  constexpr std::array kNames{"optimiser", "optimiser", "memory", "threads", "arithmetic", "hidden-tensors"};
  constexpr std::array kCulprits{"the optimiser",
                                 "the optimiser",
                                 "reused memory",
                                 "threads",
                                 "the device's faster, less precise arithmetic",
                                 "fusion or reused memory"};
  Names causes;
  Names settings;
  for (const SettingTried& cure : fact.cures) {
    const auto kind = static_cast<std::size_t>(cure.kind);
    wording.details.push_back(
        fmt::format("Tried: with {}, the fault is gone. So it depends on {}.", change_text(cure), kCulprits.at(kind)));
    if (std::ranges::count(causes, kNames.at(kind)) == 0) causes.emplace_back(kNames.at(kind));
    if (!cure.setting.empty()) settings.push_back(cure.setting);
  }
  Names in_vain;
  for (const SettingTried& remedy : fact.in_vain) in_vain.push_back(remedy.setting);
  if (!in_vain.empty())
    wording.details.push_back(fmt::format("These settings did not help: {}.", joined(in_vain, "; ")));
  wording.evidence.insert(wording.evidence.end(),
                          {{"depends_on", causes}, {"cured_by", settings}, {"tried_in_vain", in_vain}});
  if (fact.cures.empty()) return;
  const SettingTried& best = fact.cures.front();
  if (best.kind == SettingTried::Kind::exposure) {
    wording.evidence.push_back({"hidden_by_exposing", best.names});
    wording.advice = fmt::format("Put {}, and report the fault to the runtime's maintainers.", change_text(best));
    return;
  }
  wording.evidence.push_back({"workaround", best.spec});
  // The prefix is only whydiff's way to pass a setting on.
  const std::string setting = best.setting.substr(best.setting.starts_with(kConfigPrefix) ? kConfigPrefix.size() : 0);
  wording.advice = fmt::format(
      "To avoid the fault, give the runtime the setting {}{}. Report the fault to its maintainers.", setting,
      best.kind == SettingTried::Kind::memory
          ? " (in ONNX Runtime: the parallel execution mode, with no memory pattern or arena)"
          : "");
}

}  // namespace

bool word_search_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<SearchFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
