#include "commands/generate/transcript.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/cancel.h"
#include "core/error.h"
#include "core/progress.h"
#include "metrics/alike.h"

namespace whydiff::generation {
namespace {

/// Enough to tell other words from garbage.
constexpr std::int64_t kTokensAfterParting = 32;
/// A runtime's threads spin for a while after each call, and slow the other side. So each takes so many steps in a row.
constexpr std::int64_t kStepsInTurn = 16;

std::vector<float> layer_errors(const Prediction& expected, const Prediction& got) {
  std::vector<float> errors;
  for (std::size_t i = 0; i < std::min(expected.layers.size(), got.layers.size()); ++i) {
    const std::optional<Metrics> metrics = measure_alike(expected.layers[i], got.layers[i]);
    if (!metrics) return {};
    errors.push_back(static_cast<float>(metrics->non_finite_mismatches > 0 ? HUGE_VAL : metrics->relative_l2));
  }
  return errors;
}

Prediction predict(Pair& pair, WrongSide side, std::int64_t step, Transcript& transcript) {
  Decoder& decoder = pair.decoder(transcript.active = side);
  if (step == 0) decoder.forget();
  return decoder.feed(transcript.script.fed_at(step), Decoder::Logits::last);
}

void add_step(const Prediction& expected, const Distribution& reference, const Prediction& got,
              Transcript& transcript) {
  if (expected.logits.shape() != got.logits.shape()) {
    throw Error("the reference chooses among {} tokens, and the target among {}. Both models need the same vocabulary.",
                expected.logits.size(), got.logits.size());
  }
  const Distribution target(got.logits);
  transcript.steps.emplace_back(compare(reference, target)).layer_errors = layer_errors(expected, got);
  transcript.sketches[static_cast<std::size_t>(WrongSide::reference)].emplace_back(reference);
  transcript.sketches[static_cast<std::size_t>(WrongSide::target)].emplace_back(target);
}

template <typename Test>
std::optional<std::int64_t> first_step(const std::vector<StepResult>& steps, const Test& test) {
  const auto found = std::ranges::find_if(steps, test);
  return found == steps.end() ? std::nullopt : std::optional(found - steps.begin());
}

}  // namespace

void feed_until(Decoder& decoder, const Script& script, std::int64_t step) {
  decoder.forget();
  for (std::int64_t earlier = 0; earlier < step; ++earlier) {
    report_progress("feeding the tokens again", earlier, step);
    stop_if_cancelled();
    decoder.feed(script.fed_at(earlier), Decoder::Logits::last);
  }
}

std::optional<std::int64_t> Transcript::first_over_limit() const {
  return first_step(steps, [&](const StepResult& step) { return step.kl > max_kl; });
}

std::optional<std::int64_t> Transcript::first_different_token() const {
  return first_step(steps, [](const StepResult& step) { return step.reference_token != step.target_token; });
}

void write_steps(Pair& pair, std::int64_t count, Transcript& transcript) {
  std::deque<std::pair<Prediction, Distribution>> ahead;
  const auto reference_step = [&] {
    Prediction expected = predict(pair, WrongSide::reference, std::ssize(transcript.script.chosen), transcript);
    const Distribution reference(expected.logits);
    transcript.script.chosen.push_back(reference.choice());
    if (!reference.is_valid()) count = std::ssize(transcript.script.chosen);
    ahead.emplace_back(std::move(expected), reference);
  };
  // It is thrown once the target has caught up.
  std::exception_ptr reference_failure;
  for (std::int64_t step = 0; step < count; ++step) {
    report_progress("generating", step, count);
    stop_if_cancelled();
    // The first turn is one step, so that a target that cannot run says so soon.
    const std::int64_t turn_end = ahead.empty() && !reference_failure ? step + (step == 0 ? 1 : kStepsInTurn) : 0;
    try {
      while (std::ssize(transcript.script.chosen) < std::min(turn_end, count)) reference_step();
    } catch (const std::runtime_error&) {
      reference_failure = std::current_exception();
    }
    transcript.active = WrongSide::reference;
    if (ahead.empty()) std::rethrow_exception(reference_failure);
    const auto& [expected, reference] = ahead.front();
    add_step(expected, reference, predict(pair, WrongSide::target, step, transcript), transcript);
    ahead.pop_front();
  }
}

void add_layers(Pair& pair, Transcript& transcript) {
  for (std::int64_t step = 0; step < std::ssize(transcript.steps); ++step) {
    report_progress("comparing the layers", step, std::ssize(transcript.steps));
    const Prediction expected = predict(pair, WrongSide::reference, step, transcript);
    transcript.steps[step].layer_errors = layer_errors(expected, predict(pair, WrongSide::target, step, transcript));
  }
}

Tokens own_tokens(Decoder& target, const Transcript& transcript) {
  Script own = transcript.script;
  const std::optional<std::int64_t> parting = transcript.first_different_token();
  if (!parting) return own.chosen;
  const std::int64_t count = std::min(std::ssize(own.chosen), *parting + kTokensAfterParting);
  own.chosen.resize(*parting);
  own.chosen.push_back(transcript.steps[*parting].target_token);
  if (std::ssize(own.chosen) < count) feed_until(target, own, *parting + 1);
  while (std::ssize(own.chosen) < count)
    own.chosen.push_back(Distribution(target.feed({own.chosen.back()}, Decoder::Logits::last).logits).choice());
  return own.chosen;
}

}  // namespace whydiff::generation
