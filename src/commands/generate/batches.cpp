#include "commands/generate/batches.h"

#include <algorithm>

#include "core/progress.h"
#include "findings/facts/generation.h"

namespace whydiff::generation {
namespace {

/// The logits of more tokens, and their attention's scores, would outgrow the cache. So a long text goes in pieces.
constexpr std::int64_t kLongestBatch = 256;
/// Kernels for one token and for many round otherwise, and deep layers amplify that.
constexpr double kRoundoffsBetweenKernels = 32;
/// A runtime may keep the cache of an f32 model in f16, which harms nothing and comes to less than this.
constexpr double kLeastError = 4e-3;
/// A step is part of a later one's error if it is this many times worse than the prompt's, which uses no cache.
constexpr double kBeyondPrompt = 100;
constexpr double kLeastTellingError = 1e-4;

double median_error(std::span<const Disagreement> steps) {
  std::vector<Disagreement> sorted(steps.begin(), steps.end());
  std::ranges::sort(sorted, {}, &Disagreement::error);
  return sorted[(sorted.size() - 1) / 2].error;
}

}  // namespace

std::vector<Disagreement> compare_with_batch(Decoder& decoder, WrongSide side, const Transcript& transcript) {
  std::vector<Disagreement> steps;
  if (!decoder.takes_batches()) return steps;
  const Tokens tokens = transcript.script.through(std::ssize(transcript.steps) - 1);
  const std::int64_t first_step = std::ssize(transcript.script.prompt) - 1;
  decoder.forget();
  for (std::int64_t first = 0; first < std::ssize(tokens); first += kLongestBatch) {
    report_progress("running the tokens in one batch", first, std::ssize(tokens));
    const std::int64_t last = std::min(first + kLongestBatch, std::ssize(tokens));
    const Tensor logits = decoder.feed({tokens.begin() + first, tokens.begin() + last}, Decoder::Logits::all).logits;
    // Some exports give only the last token's logits.
    if (logits.shape()[0] != last - first) return {};
    for (std::int64_t place = std::max(first, first_step); place < last; ++place) {
      const Distribution in_batch(logits, place - first);
      const Sketch& alone = transcript.sketch(side, place - first_step);
      steps.push_back({alone.error_of(in_batch), alone.kl_against(in_batch)});
    }
  }
  return steps;
}

double rounding_in_logits(double roundoff) { return std::max(kRoundoffsBetweenKernels * roundoff, kLeastTellingError); }

std::optional<Finding> find_cache_error(const std::vector<Disagreement>& steps, const Identity& side, double roundoff,
                                        double max_kl) {
  const double rounding = rounding_in_logits(roundoff);
  const double allowed = std::max(rounding, kLeastError);
  const auto is_wrong = [&](const Disagreement& step) {
    if (step.kl > max_kl) return step.error > rounding;
    // In narrow types a rounding may send one token to another expert, whereas a wrong cache stays wrong.
    const std::span<const Disagreement> rest(&step, steps.data() + steps.size());
    return step.error > allowed && (rounding < kLeastError || (rest.size() > 2 && median_error(rest) > allowed));
  };
  auto first = std::ranges::find_if(steps, is_wrong);
  if (first == steps.end()) return std::nullopt;
  const generation_facts::BatchDisagrees fact{side.label, first->error, first->kl, rounding};
  const double onset = std::min(allowed, std::max(kBeyondPrompt * steps.front().error, rounding));
  while (first != steps.begin() && std::prev(first)->error > onset) --first;
  return Finding{.cause = Cause::cache_error, .facts = {GenerationFact{fact}}, .step = first - steps.begin()};
}

}  // namespace whydiff::generation
