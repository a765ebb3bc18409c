#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "findings/facts/generation.h"
#include "findings/generation_results.h"
#include "render/json_values.h"
#include "render/sections.h"

namespace whydiff {
namespace {

/// Of each text, unless all is asked for.
constexpr std::size_t kBytesShown = 240;
constexpr std::size_t kTokensShown = 24;

struct Totals {
  double agreement = 0;
  double mean_kl = 0;
  double largest_kl = 0;
  std::int64_t worst_step = 0;
};

Totals totals_of(const std::vector<StepResult>& steps) {
  Totals totals;
  for (const StepResult& step : steps) {
    totals.agreement += step.reference_token == step.target_token ? 1 : 0;
    totals.mean_kl += step.kl;
    if (step.kl > totals.largest_kl)
      std::tie(totals.largest_kl, totals.worst_step) = std::pair(step.kl, &step - steps.data());
  }
  totals.agreement /= static_cast<double>(std::max<std::size_t>(steps.size(), 1));
  totals.mean_kl /= static_cast<double>(std::max<std::size_t>(steps.size(), 1));
  return totals;
}

Tokens chosen_tokens(const GenerationResults& generation) {
  Tokens tokens(generation.steps.size());
  std::ranges::transform(generation.steps, tokens.begin(), &StepResult::reference_token);
  return tokens;
}

enum class Kept : std::uint8_t { all, start, end };

std::string quoted(std::string_view text, Kept kept) {
  const auto boundary = [&](std::size_t place) {
    while (place < text.size() && (text[place] & 0xc0) == 0x80) ++place;
    return place;
  };
  const bool is_cut = kept != Kept::all && text.size() > kBytesShown;
  if (is_cut)
    text =
        kept == Kept::start ? text.substr(0, boundary(kBytesShown)) : text.substr(boundary(text.size() - kBytesShown));
  return fmt::format("{}\"{}\"{}", is_cut && kept == Kept::end ? "..." : "", joined(split(text, '\n'), "\\n"),
                     is_cut && kept == Kept::start ? "..." : "");
}

std::string ids_text(std::span<const std::int64_t> tokens, Kept kept) {
  if (kept == Kept::all || tokens.size() <= kTokensShown) return fmt::format("{}", fmt::join(tokens, " "));
  return kept == Kept::start ? ids_text(tokens.first(kTokensShown), kept) + " ..."
                             : "... " + ids_text(tokens.last(kTokensShown), kept);
}

void add_texts(const GenerationResults& generation, const TextStyle& style, Page& page) {
  const Tokens chosen = chosen_tokens(generation);
  const std::size_t parting = generation.first_different_token.value_or(chosen.size());
  const GenerationResults::Texts texts = generation.texts.value_or(GenerationResults::Texts{});
  const auto add = [&](std::string_view label, const std::string& text, std::span<const std::int64_t> tokens,
                       Kept kept) {
    if (style.verbose) kept = Kept::all;
    if (!tokens.empty())
      page.paragraph(fmt::format("{}: {}", label, generation.texts ? quoted(text, kept) : ids_text(tokens, kept)), 2);
  };
  const std::span<const std::int64_t> own = generation.target_tokens;
  add("Prompt", texts.prompt, generation.prompt, Kept::end);
  add("Both write", texts.common, std::span(chosen).first(parting), Kept::end);
  add("The reference continues", texts.reference, std::span(chosen).subspan(parting), Kept::start);
  add("The target continues", texts.target, own.subspan(std::min(parting, own.size())), Kept::start);
}

/// The step at which the texts differ, if nothing is wrong there and a later step fails.
std::optional<std::int64_t> harmless_parting(const Report& report) {
  const GenerationResults& generation = *report.generation;
  const std::optional<std::int64_t> parting = generation.first_different_token;
  const std::optional<std::int64_t> fault = report.findings.front().step;
  if (report.verdict() != Verdict::fail || !parting || !fault || *fault <= *parting) return std::nullopt;
  return generation.steps.at(*parting).kl <= generation.max_kl ? parting : std::nullopt;
}

}  // namespace

Names generation_remarks(const Report& report) {
  const std::optional<std::int64_t> parting = harmless_parting(report);
  if (!parting) return {};
  const StepResult& step = report.generation->steps.at(*parting);
  const Cause cause = report.findings.front().cause;
  // These have a step only because that is where they pass the limit.
  const bool is_gradual =
      cause == Cause::quantization || cause == Cause::accumulated_rounding || cause == Cause::cache_error ||
      cause == Cause::conversion ||
      find_fact<GenerationFact, generation_facts::OverLimit>(report.findings.front().facts) != nullptr;
  return {fmt::format(
      "The texts already differ at step {}, {}: the reference gives {:.3g}% to its token and {:.3g}% to the target's. "
      "Both are then fed the reference's tokens.",
      *parting, is_gradual ? "where the error is still within the limit" : "but that is a near tie, and not this fault",
      100 * step.reference_probability, 100 * step.target_token_probability)};
}

std::string generation_headline(const Report& report) {
  const GenerationResults& generation = *report.generation;
  const std::string target = (report.target_model.empty() ? "" : report.target_model + " on ") + report.target.label;
  const std::string reference = report.reference.label == "exact" ? "the float64 reference" : report.reference.label;
  const Finding& root = report.findings.front();
  if (report.verdict() == Verdict::inconclusive)
    return fmt::format("{} could not be fully compared with {}", target, reference);
  if (root.cause == Cause::crash || root.cause == Cause::hang || root.cause == Cause::silent_exit ||
      root.cause == Cause::runtime_error)
    return fmt::format("{} cannot write this text", root.wrong_side == WrongSide::reference ? reference : target);
  if (harmless_parting(report))
    return fmt::format("{} goes wrong at step {}", root.wrong_side == WrongSide::reference ? reference : target,
                       *root.step);
  if (const std::optional<std::int64_t> parting = generation.first_different_token) {
    return fmt::format("{} writes a different text from {}, starting at step {}{}", target, reference, *parting,
                       report.verdict() == Verdict::pass ? ", but nothing is wrong" : "");
  }
  return fmt::format("{} writes the same text as {}{}", target, reference,
                     report.verdict() == Verdict::pass ? ""
                     : find_fact<GenerationFact, generation_facts::OverLimit>(root.facts) != nullptr
                         ? ", but with other probabilities"
                         : ", but there is a fault");
}

void add_json(const GenerationResults& generation, Json& document) {
  const Totals totals = totals_of(generation.steps);
  Json& object = document["generation"] = {{"prompt", generation.prompt}, {"tokens", chosen_tokens(generation)}};
  object["target_tokens"] = generation.target_tokens;
  if (const auto& texts = generation.texts) {
    object["texts"] = {{"prompt", texts->prompt},
                       {"reference", texts->common + texts->reference},
                       {"target", texts->common + texts->target}};
  }
  if (generation.first_different_token) object["first_different_token"] = *generation.first_different_token;
  object["top1_agreement"] = totals.agreement;
  object["kl"] = {{"mean", number(totals.mean_kl)}, {"max", number(totals.largest_kl)}, {"limit", generation.max_kl}};
  object["replayed_steps"] = generation.replayed_steps;
  if (generation.shown_step) object["shown_step"] = *generation.shown_step;
  Json& steps = object["steps"] = Json::array();
  for (const StepResult& step : generation.steps) {
    steps.push_back({{"step", steps.size()},
                     {"reference_token", step.reference_token},
                     {"target_token", step.target_token},
                     {"kl", number(step.kl)},
                     {"logits_error", number(step.error)}});
  }
}

void add_text(const GenerationResults& generation, const TextStyle& style, Page& page) {
  if (generation.steps.empty()) return;
  const Totals totals = totals_of(generation.steps);
  page.end_line()
      .add(fmt::format("{}, one token each: both choose the same in {:.1f}%. KL divergence: mean {:.2g}, at most "
                       "{:.2g} (step {}).",
                       counted(std::ssize(generation.steps), "step"), 100 * totals.agreement, totals.mean_kl,
                       totals.largest_kl, totals.worst_step),
           Tone::strong)
      .end_line();
  add_texts(generation, style, page);
  if (generation.shown_step && !generation.replayed_steps.empty()) {
    page.paragraph(fmt::format("Each operator was checked in float64 at step{} {}. The figures below are from step {}.",
                               generation.replayed_steps.size() == 1 ? "" : "s",
                               fmt::join(generation.replayed_steps, ", "), *generation.shown_step),
                   2, Tone::faint);
  }
}

}  // namespace whydiff
