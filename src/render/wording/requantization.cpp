#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "platform/system.h"
#include "render/wording/fix.h"

namespace whydiff {
namespace {

using RepairOutcome = fix_facts::Requantized::Outcome;

std::string text_of(const Accuracy& accuracy) {
  if (!accuracy.mean_kl) return text_of(accuracy.worst);
  return fmt::format("the KL divergence is {:.3g} in the mean, and {:.3g} at its worst token", *accuracy.mean_kl,
                     accuracy.level);
}

std::string size_text(std::int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string cost_text(const Footprint& given, const Footprint& repaired) {
  const auto percent = [](double share) { return std::round(1000 * share) / 10; };
  return fmt::format(
      "The file has {}, or {:.2f} times the size. Work in integers of up to 8 bits goes from {:g}% to {:g}%; {:g}% "
      "is in 16 bits and {:g}% in float.",
      size_text(repaired.bytes), static_cast<double>(repaired.bytes) / static_cast<double>(given.bytes),
      percent(given.in_8_bits), percent(repaired.in_8_bits), percent(repaired.in_16_bits), percent(repaired.in_float));
}

std::string text_of(const RuntimeCheck& check) {
  if (!check.accuracy) return as_sentence(fmt::format("It does not run on {}: {}", check.runtime, check.refusal));
  if (check.passes()) return fmt::format("On {} it meets it too, with {:.2g}.", check.runtime, check.accuracy->level);
  return fmt::format("On {} it misses it: {}.", check.runtime, text_of(*check.accuracy));
}

std::string remedy_text(Remedy remedy, const QuantizerRow& row) {
  switch (remedy) {
    case Remedy::range: return fmt::format("the range is now {:.3g} to {:.3g}", row.low, row.high);
    case Remedy::per_channel: return "each channel has its own scale";
    case Remedy::move_outliers: return "its outliers moved into the weights";
    case Remedy::narrow_weights: return "the weights now end at 64";
    case Remedy::smaller_blocks: return fmt::format("its blocks now hold {} values", row.block);
    case Remedy::eight_bits: return "it now has 8 bits";
    case Remedy::sixteen_bits: return "it now has 16 bits";
    case Remedy::in_float: break;
  }
  return "it is now in float";
}

void word_written(const fix_facts::Requantized& fact, const Finding& finding, Wording& wording) {
  const Requantization& result = *fact.result;
  wording.summary =
      fmt::format("{} meets the requirement on {}. At worst, {}.",
                  finding.cause == Cause::consistent ? "As it is, the quantized model" : "The written file",
                  samples_text(fact.samples), text_of(result.after));
  if (finding.cause != Cause::consistent) {
    wording.details.push_back(fmt::format("Before, {}.", text_of(result.before)));
    wording.details.push_back(cost_text(result.given, result.repaired));
    add_doubt_of_one_sample(fact.samples, wording);
  }
  wording.advice =
      fmt::format("Check it on the device with `whydiff {} {} --target-model {} --target SPEC`.",
                  result.after.mean_kl ? "generate" : "run", shell_word(fact.original), shell_word(fact.written));
  if (const auto missed = std::ranges::find(result.runtimes, false, &RuntimeCheck::passes);
      missed != result.runtimes.end())
    wording.advice += fmt::format(" For {}, repair it again with --target {}.", missed->runtime, missed->spec);
}

}  // namespace

std::string_view name_of(QuantizerKind kind) {
  constexpr std::array kNames{"activation", "weight", "dynamic-layer", "packed-layer"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(QuantizerHarm harm) {
  constexpr std::array kNames{"clipping", "rounding", "outliers", "weights", "saturation"};
  return kNames.at(static_cast<std::size_t>(harm));
}

std::string change_line(const QuantizerRow& row) {
  constexpr std::array kHarms{"its values were clipped", "its grid was too coarse", "a few channels set its scale",
                              "its weights were too coarse", "its products saturate on the target"};
  Names remedies;
  for (const Remedy remedy : row.remedies) remedies.push_back(remedy_text(remedy, row));
  const bool is_layer = row.kind != QuantizerKind::activation && !row.nodes.empty();
  return fmt::format("{:3.0f}%  {}: {}, so {}", 100 * row.fraction, is_layer ? listed(row.nodes, 2) : row.tensor,
                     kHarms.at(static_cast<std::size_t>(row.harm)), joined(remedies, " and "));
}

std::string requantization_headline(const FixResults& fix) {
  if (fix.path.empty()) return "no variant that was tried meets the requirement, so nothing was written";
  const auto missed = std::ranges::find(fix.quantized->runtimes, false, &RuntimeCheck::passes);
  const std::vector<QuantizerRow>& rows = fix.quantized->ranking;
  return fmt::format("wrote {}, with {} of {} changed{}", fix.path,
                     std::ranges::count_if(rows, [](const QuantizerRow& row) { return !row.remedies.empty(); }),
                     counted(std::ssize(rows), "quantizer"),
                     missed == fix.quantized->runtimes.end() ? "" : ", but not for " + missed->runtime);
}

void word_requantized(const fix_facts::Requantized& fact, const Finding& finding, Wording& wording) {
  const Requantization& result = *fact.result;
  const std::string diagnosis =
      fmt::format("`whydiff run {} --target-model {}", shell_word(fact.original), shell_word(fact.twin));
  switch (fact.outcome) {
    case RepairOutcome::written: word_written(fact, finding, wording); break;
    case RepairOutcome::out_of_reach:
      wording.summary = fmt::format("At its nearest, {}.", text_of(result.after));
      wording.details.push_back(fmt::format("As it was given, {}.", text_of(result.before)));
      wording.advice = fact.may_use_float
                           ? fmt::format(
                                 "The rest of the error is not from the quantizers that fix can change. See {} "
                                 "--target exact`, or loosen the requirement.",
                                 diagnosis)
                           : "Allow more --remedies, or loosen the requirement.";
      break;
    case RepairOutcome::misses_on_target:
      wording.summary = "The repair meets the requirement on exact, but not on the target.";
      wording.advice = fmt::format("Find the target's fault with {} --target {}`, or name another.", diagnosis,
                                   shell_word(result.runtimes.front().spec));
      break;
  }
  for (const RuntimeCheck& check : result.runtimes) wording.details.push_back(text_of(check));
  if (result.after.mean_kl) wording.evidence.push_back({"mean_kl", *result.after.mean_kl});
  wording.evidence.push_back({result.after.mean_kl ? "max_kl" : "relative_l2", result.after.level});
}

}  // namespace whydiff
