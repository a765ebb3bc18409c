#pragma once

#include <functional>
#include <optional>

#include "exact/call.h"

namespace whydiff::exact::microsoft {

/// One of the three layers that each expert has.
struct ExpertLayer {
  /// An expert's weights, as [outputs, inputs].
  std::function<Tensor(Index expert)> weights;
  /// Where the call has the optional biases, as [experts, outputs].
  Index bias;
};

/// MoE with the call's tokens (input 0), routing scores (input 1) and attributes, wherever its weights come from.
Value mixture_of_experts(const Call& call, const ExpertLayer& first, const ExpertLayer& second,
                         const std::optional<ExpertLayer>& third);

}  // namespace whydiff::exact::microsoft
