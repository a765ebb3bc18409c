#pragma once

#include <array>

#include "commands/generate/decoder.h"
#include "decoders/logits.h"

namespace whydiff::generation {

/// What is kept of a generation.
struct Transcript {
  Script script;
  std::vector<StepResult> steps;
  /// For each step, in the order of WrongSide.
  std::array<std::vector<Sketch>, 2> sketches;
  double max_kl = 0;
  /// The side that was called last, and so the one that failed if a call threw.
  WrongSide active = WrongSide::reference;

  const Sketch& sketch(WrongSide side, std::int64_t step) const {
    return sketches.at(static_cast<std::size_t>(side)).at(step);
  }
  /// The first step whose KL is over the limit.
  std::optional<std::int64_t> first_over_limit() const;
  std::optional<std::int64_t> first_different_token() const;
};

/// Adds steps until there are so many, or the reference has no choice. Those before a call that throws stay.
void write_steps(Pair& pair, std::int64_t count, Transcript& transcript);

/// Runs all steps again, for their layers.
void add_layers(Pair& pair, Transcript& transcript);

/// What the target writes when it makes its own choices.
Tokens own_tokens(Decoder& target, const Transcript& transcript);

}  // namespace whydiff::generation
