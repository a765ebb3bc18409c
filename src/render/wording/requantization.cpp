#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "render/wording/fix.h"

namespace whydiff {
namespace {

using RepairOutcome = fix_facts::Requantized::Outcome;

std::string text_of(const Accuracy& accuracy) {
  if (!accuracy.mean_kl) return text_of(accuracy.worst);
  return fmt::format("the KL divergence is {:.3g} on average, and {:.3g} at its worst token", *accuracy.mean_kl,
                     accuracy.level);
}

std::string size_text(std::int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string cost_text(const Footprint& given, const Footprint& repaired) {
  const auto percent = [](double share) { return std::round(1000 * share) / 10; };
  const double now = percent(repaired.in_8_bits);
  const double before = percent(given.in_8_bits);
  std::string work = fmt::format("{:g}% of the arithmetic is in integers of up to 8 bits ({})", now,
                                 now == before ? "as before" : fmt::format("{:g}% before", before));
  for (const auto& [share, kind] : {std::pair(repaired.in_16_bits, "16-bit integers"), {repaired.in_float, "float"}}) {
    if (percent(share) > 0) work += fmt::format(", {:g}% in {}", percent(share), kind);
  }
  return fmt::format("The file is {}, or {:.2f} times its earlier size. {}.", size_text(repaired.bytes),
                     static_cast<double>(repaired.bytes) / static_cast<double>(given.bytes), work);
}

std::string text_of(const RuntimeCheck& check) {
  if (!check.accuracy) return as_sentence(fmt::format("It does not run on {}: {}", check.runtime, check.refusal));
  if (check.passes())
    return fmt::format("It passes on {} too, with {} {:.2g}.", check.runtime,
                       check.accuracy->mean_kl ? "a KL divergence of at most" : "relative L2", check.accuracy->level);
  return fmt::format("It fails on {}: {}.", check.runtime, text_of(*check.accuracy));
}

std::string remedy_text(Remedy remedy, const QuantizerRow& row) {
  switch (remedy) {
    case Remedy::range: return fmt::format("the range is now {:.3g} to {:.3g}", row.low, row.high);
    case Remedy::per_channel: return "each channel has its own scale";
    case Remedy::move_outliers: return "its outliers moved into the weights";
    case Remedy::narrow_weights: return "the integer weights now stay within ±64";
    case Remedy::smaller_blocks: return fmt::format("its blocks now hold {} values", row.block);
    case Remedy::eight_bits: return "it now has 8 bits";
    case Remedy::sixteen_bits: return "it now has 16 bits";
    case Remedy::in_float: break;
  }
  return row.remedies.size() > 1 ? "it now multiplies those weights in float" : "it is now in float";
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
  wording.advice = device_check_advice(result.after.mean_kl ? "generate" : "run", fact.written);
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
  constexpr std::array kHarms{"its values were clipped", "its quantization steps were too large",
                              "a few channels set its scale", "its weights were too coarse",
                              "its products saturate on the target"};
  Names remedies;
  for (const Remedy remedy : row.remedies) remedies.push_back(remedy_text(remedy, row));
  const bool is_layer = row.kind != QuantizerKind::activation && !row.nodes.empty();
  return fmt::format("{:3.0f}%  {}: {}, so {}", 100 * row.fraction, is_layer ? listed(row.nodes, 2) : row.tensor,
                     kHarms.at(static_cast<std::size_t>(row.harm)), joined(remedies, " and "));
}

std::string requantization_headline(const FixResults& fix) {
  if (fix.path.empty()) return "no repair that was tried meets the requirement, so nothing was written";
  const auto missed = std::ranges::find(fix.quantized->runtimes, false, &RuntimeCheck::passes);
  const std::vector<QuantizerRow>& rows = fix.quantized->ranking;
  return fmt::format("wrote {}, with {} of {} changed{}", fix.path,
                     std::ranges::count_if(rows, [](const QuantizerRow& row) { return !row.remedies.empty(); }),
                     counted(std::ssize(rows), "quantizer"),
                     missed == fix.quantized->runtimes.end() ? "" : ", but not for " + missed->runtime);
}

void word_requantized(const fix_facts::Requantized& fact, const Finding& finding, Wording& wording) {
  const Requantization& result = *fact.result;
  switch (fact.outcome) {
    case RepairOutcome::written: word_written(fact, finding, wording); break;
    case RepairOutcome::out_of_reach:
      wording.summary = fmt::format("With the best repair that was tried, {}.", text_of(result.after));
      wording.details.push_back(fmt::format("Before, {}.", text_of(result.before)));
      wording.advice = fact.may_use_float ? "The rest of the error is not from the quantizers that fix can change. "
                                            "Find its cause, or loosen the requirement."
                                          : "Allow more --remedies, or loosen the requirement.";
      break;
    case RepairOutcome::misses_on_target:
      wording.summary = "The repair meets the requirement when computed in float64, but not on the target.";
      wording.advice = "Find the target's fault, or name another --target.";
      break;
  }
  for (const RuntimeCheck& check : result.runtimes) wording.details.push_back(text_of(check));
  if (result.after.mean_kl) wording.evidence.push_back({"mean_kl", *result.after.mean_kl});
  wording.evidence.push_back({result.after.mean_kl ? "max_kl" : "relative_l2", result.after.level});
}

}  // namespace whydiff
