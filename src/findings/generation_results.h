#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whydiff {

using Tokens = std::vector<std::int64_t>;

/// How the two sides' predictions of one token compare.
struct StepResult {
  std::int64_t reference_token = 0;
  std::int64_t target_token = 0;
  /// In nats, of the reference against the target.
  double kl = 0;
  /// The relative L2 error of the logits, without their mean, which changes no probability.
  double error = 0;
  /// What the reference gives to each of the two tokens.
  double reference_probability = 0;
  double target_token_probability = 0;
  /// The relative L2 error in each layer, as far as that was seen.
  std::vector<float> layer_errors;
};

/// What `generate` saw.
struct GenerationResults {
  struct Texts {
    std::string prompt;
    /// Up to the first different token, and each side's own from there.
    std::string common;
    std::string reference;
    std::string target;
  };

  Tokens prompt;
  std::vector<StepResult> steps;
  std::optional<std::int64_t> first_different_token;
  /// What the target writes by itself, up to some way past that.
  Tokens target_tokens;
  /// Nothing without a tokenizer.
  std::optional<Texts> texts;
  double max_kl = 0;
  /// The steps whose operators were replayed, and the one that the report's tensors are from.
  std::vector<std::int64_t> replayed_steps;
  std::optional<std::int64_t> shown_step;
};

}  // namespace whydiff
