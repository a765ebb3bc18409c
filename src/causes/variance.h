#pragma once

#include <optional>

#include "findings/facts/mechanism.h"
#include "replay/expectation.h"

namespace whydiff {

/// Whether a norm's wrong result comes from taking the variance in one pass, of values that share a large offset.
std::optional<mechanism_facts::VarianceCancels> find_cancelled_variance(Truth& truth, const Expectation& expectation,
                                                                        const Tensor& got);

}  // namespace whydiff
