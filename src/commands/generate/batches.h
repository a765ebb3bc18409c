#pragma once

#include "commands/generate/transcript.h"

// A cache only saves work, so a side must give the same logits for the same tokens in one batch.

namespace whydiff::generation {

/// Of one step against the batch.
struct Disagreement {
  double error = 0;
  double kl = 0;
};

/// For each step. Empty if the decoder takes no batches.
std::vector<Disagreement> compare_with_batch(Decoder& decoder, WrongSide side, const Transcript& transcript);

/// The relative error of logits that rounding explains, given that of the narrowest numbers.
double rounding_in_logits(double roundoff);

/// `roundoff` is that of the side's narrowest numbers.
std::optional<Finding> find_cache_error(const std::vector<Disagreement>& steps, const Identity& side, double roundoff,
                                        double max_kl);

}  // namespace whydiff::generation
