#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/thresholds.h"
#include "render/wording/cause/kinds.h"
#include "render/wording/outputs.h"
#include "render/wording/region.h"

namespace whydiff::cause_facts {
namespace {

using Kind = Pattern::Kind;

/// A longer group is more likely a gap in the dump than one kernel.
constexpr std::size_t kLargestFusion = 4;

constexpr const char* kSaturationAdvice = "Quantize the model again with reduce_range, or with u8 weights.";

void add_error(const WrongValues& wrong, bool is_group, Wording& wording) {
  if (wrong.standard_errors) wording.evidence.push_back({"standard_errors", *wrong.standard_errors});
  if (wrong.standard_errors && wrong.values.count == 0 && !wrong.score) {
    wording.summary +=
        fmt::format("Given the inputs that {} received, the error has a pattern that rounding never has.",
                    is_group ? "these nodes" : "it");
    wording.details.push_back(fmt::format(
        "The error is small, but the pattern is {:.0f} times as strong as random rounding typically leaves.",
        std::min(*wrong.standard_errors, 1e6)));
    return;
  }
  wording.summary +=
      fmt::format("Given the inputs that {} received, {} {} wrong{}.", is_group ? "these nodes" : "it",
                  share_text(wrong.values), wrong.values.count == 1 ? "is" : "are", where_text(wrong.values));
  add_location(wrong.values, wording.evidence);
  if (wrong.non_finite_count > 0) {
    wording.details.push_back(
        fmt::format("NaN or Inf starts here, in {}. Not an overflow: the largest finite true value is {:.3g}.",
                    counted(wrong.non_finite_count, "value"), wrong.largest_true_value));
  }
  if (!wrong.score) return;
  wording.details.push_back(
      fmt::format("The error is {:.3g} times what {} rounding can explain; more than {:g} times counts as wrong.",
                  *wrong.score, name_of(wrong.storage), thresholds::kWrongScore));
  wording.evidence.push_back({"score", *wrong.score});
}

void add_error(const WrongShape& wrong, bool /*is_group*/, Wording& wording) {
  wording.summary += fmt::format("Its result has the shape {}, where its own inputs call for {}.",
                                 shape_text(wrong.got), shape_text(wrong.due));
  wording.evidence.insert(wording.evidence.end(), {{"shape", wrong.got}, {"expected_shape", wrong.due}});
}

void add_instances(const WrongOperator& fact, bool is_group, Wording& wording) {
  std::vector<Evidence> entries;
  Names others;
  std::set<std::string> seen;
  for (const Instance& instance : fact.instances) {
    if (seen.insert(instance.nodes.back()).second && !entries.empty()) others.push_back(instance.nodes.back());
    Evidence& entry = entries.emplace_back(Evidence{{"nodes", instance.nodes}, {"tensor", instance.tensor}});
    if (instance.pattern) add_pattern(*instance.pattern, entry);
  }
  if (const std::size_t repeats = fact.instances.size() - seen.size(); repeats > 0) {
    wording.details.push_back(fmt::format("The same happens in {} more {}.", with_commas(repeats),
                                          repeats == 1 ? "iteration or call" : "iterations or calls"));
  }
  wording.evidence.push_back({"instances", entries});
  if (others.empty()) return;
  wording.details.push_back(
      fmt::format("{} {} wrong in the same way: {}{}.",
                  counted(others.size(), is_group ? "more such group" : "more " + fact.op_type + " node"),
                  others.size() == 1 ? "is" : "are", is_group ? "up to " : "", listed(others, 3)));
}

const WrongOperator& fault_in(const Finding& finding) { return *find_fact<CauseFact, WrongOperator>(finding.facts); }

bool saturates(const WrongOperator& fact) {
  const std::optional<Pattern>& pattern = fact.instances.front().pattern;
  return pattern && pattern->kind == Kind::saturated_pairs;
}

bool may_mark_padding(const std::string& input) {
  const std::string name = lower_case(input);
  return std::ranges::any_of(std::array{"mask", "len", "pad"},
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// What a user can do about it until it is fixed.
std::string stopgap_for(const std::optional<Pattern>& pattern) {
  constexpr const char* kGeneral = "run it on another device or replace it";
  if (!pattern) return kGeneral;
  switch (pattern->kind) {
    case Kind::omitted_input:
      return fmt::format(
          "run it on another device, or do without \"{}\": apply it in a node of its own{}", pattern->name,
          may_mark_padding(pattern->name) ? " or, if it marks padding, feed unpadded sequences one at a time" : "");
    case Kind::narrowed_integers: return "keep its integers within 32 bits, or run it on another device";
    case Kind::through_float: return "keep its integers below 2^24, or run it on another device";
    case Kind::late_cap: return "feed it no padding, or spell the attention out in plain operators";
    case Kind::padded: return "cut the padding off before anything reads the result";
    default: return kGeneral;
  }
}

std::string advice_for(const WrongOperator& fact, Cause cause) {
  const std::size_t nodes = fact.instances.front().nodes.size();
  if (saturates(fact)) return kSaturationAdvice;
  if (cause == Cause::graph_rewrite) {
    return fmt::format(
        "Make a tensor inside or just before this group an output of the model, so that it is not fused, and report "
        "the fault to {}.",
        fact.runtime);
  }
  if (nodes > kLargestFusion && fact.hidden_by_exposing.empty())
    return "Dump the tensors between these nodes too, to narrow it down.";
  return fmt::format("Report this {} to the maintainers of {}. Until it is fixed, {}.",
                     nodes == 1 ? fact.op_type : "group", fact.runtime.empty() ? "the device's runtime" : fact.runtime,
                     stopgap_for(fact.instances.front().pattern));
}

}  // namespace

void word(const WrongOperator& fact, const Finding& finding, Wording& wording) {
  const Instance& first = fact.instances.front();
  const bool is_group = first.nodes.size() > 1;
  const bool is_hidden = !fact.hidden_by_exposing.empty();
  if (is_hidden && finding.cause == Cause::graph_rewrite)
    wording.summary = "Each of these operators is right alone, but the optimiser breaks them together. ";
  if (is_group && !is_hidden)
    wording.details.emplace_back(
        "The tensors between these nodes were not recorded, so the nodes were checked together.");
  std::visit([&](const auto& error) { add_error(error, is_group, wording); }, fact.error);
  if (first.pattern) {
    wording.summary += " " + pattern_text(*first.pattern, is_group);
    add_pattern(*first.pattern, wording.evidence);
  }
  if (fact.is_borrowed)
    wording.details.emplace_back(
        "Weaker evidence: whydiff cannot compute this operator in float64, so ONNX Runtime gave the expected values.");
  if (is_hidden) wording.evidence.push_back({"hidden_by_exposing", fact.hidden_by_exposing});
  if (fact.instances.size() > 1) add_instances(fact, is_group, wording);
  wording.advice = advice_for(fact, finding.cause);
}

void word(const Effect& fact, const Finding& finding, Wording& wording) {
  const bool is_one = fault_in(finding).instances.size() == 1;
  const std::string_view errors = is_one ? "this error" : "these errors";
  switch (fact.kind) {
    case Effect::Kind::reaches_no_output:
      wording.details.push_back(fmt::format("No compared output depends on {}.", is_one ? "it" : "them"));
      break;
    case Effect::Kind::fails_outputs:
      wording.details.push_back(
          fmt::format("Confirmed: with only {} added to a float64 run, {} too.", errors, outputs_fail(fact.outputs)));
      break;
    case Effect::Kind::explains_outputs:
      wording.details.push_back(
          fmt::format("Confirmed: {} alone, added to a float64 run, account{} for most of the error in {}.", errors,
                      is_one ? "s" : "", outputs_text(fact.outputs)));
      break;
    case Effect::Kind::explains_nothing:
      wording.details.push_back(fmt::format("By {} not explain the outputs on this input.",
                                            is_one ? "itself it does" : "themselves they do"));
      break;
  }
}

void word(const OptimiserTried& fact, const Finding& /*finding*/, Wording& wording) {
  switch (fact.result) {
    // The passes and the workaround say more.
    case OptimiserTried::Result::right_unoptimised: break;
    case OptimiserTried::Result::right_alone:
      wording.details.emplace_back("Tried: run alone on the same inputs, it is right.");
      break;
    case OptimiserTried::Result::right_exposed:
      wording.details.emplace_back(
          "Tried: with the tensors between them made outputs, each of these operators is right.");
      break;
    case OptimiserTried::Result::wrong_unoptimised:
      wording.details.emplace_back("It is also wrong with all optimisations off.");
      break;
    case OptimiserTried::Result::unsettled:
      wording.details.emplace_back(
          "The optimiser may or may not be the cause: reruns of these nodes did not agree, or could not be made.");
      break;
  }
}

void word(const Workaround& fact, const Finding& finding, Wording& wording) {
  wording.evidence.push_back({"workaround", fact.spec});
  const std::string off = fact.passes.empty() ? "all optimisations" : joined(fact.passes, " and ");
  if (fact.result == Workaround::Result::fault_not_seen) {
    wording.details.push_back(fmt::format(
        "Tried: with {} off, these nodes are right. The whole model's outputs do not always show the fault.", off));
  } else {
    wording.details.push_back(fmt::format("Tried: with {} off, the whole model {}.", off,
                                          fact.result == Workaround::Result::right
                                              ? "is right"
                                              : "no longer has this fault, though its outputs still fail"));
  }
  const std::string setting = fact.passes.empty() ? "the graph optimisation level to ORT_DISABLE_ALL"
                                                  : "the session config entry " + fact.config_entry;
  if (saturates(fault_in(finding))) {
    wording.advice =
        fmt::format("{} Until then, {} {}.", kSaturationAdvice, fact.passes.empty() ? "set" : "add", setting);
  } else {
    wording.advice = fmt::format(fmt::runtime(fact.passes.empty() ? "Set {}, and report the fault to ONNX Runtime."
                                                                  : "Add {} and report the fault to ONNX Runtime."),
                                 setting);
  }
}

}  // namespace whydiff::cause_facts
