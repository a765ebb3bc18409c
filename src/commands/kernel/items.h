#pragma once

#include "findings/kernel_results.h"

/// What the reports of kernels and of saved trajectories share.
namespace whydiff::kernel {

/// The positions of the `most` items that matter most, in order: failing ones, then the most separated.
std::vector<std::size_t> notable_items(const std::vector<KernelItem>& items, std::size_t most);

/// "step 7", or "steps 7 to 1,200".
std::string steps_text(const std::vector<std::int64_t>& steps);

/// Reduces a curve to a size that can be plotted.
void decimate(SeparationCurve& curve);

}  // namespace whydiff::kernel
