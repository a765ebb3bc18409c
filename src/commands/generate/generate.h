#pragma once

#include <optional>

#include "decoders/vocabulary.h"
#include "findings/generation_results.h"
#include "findings/options.h"
#include "findings/report.h"

namespace whydiff {

struct GenerateRequest {
  /// An ONNX decoder or a GGUF file.
  std::string model;
  std::string target_model;
  /// By default `exact` and `ort`, and for GGUF `llama:CPU` and `llama`.
  std::optional<std::string> reference;
  std::optional<std::string> target;
  /// At most one of the two.
  std::optional<std::string> prompt;
  std::optional<Tokens> prompt_ids;
  std::int64_t tokens = 64;
  /// In nats, at each step. Rounding to 8 bits stays under it, and rounding weights to 4 bits mostly does not.
  double max_kl = generation::kUsualMaxKl;
};

Report generate(const GenerateRequest& request, const Options& options);

}  // namespace whydiff
