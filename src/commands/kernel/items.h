#pragma once

#include "findings/facts/kernel.h"

/// What the reports of kernels and of saved trajectories share.
namespace whydiff::kernel {

/// The positions of the `most` items that matter most, in order: failing ones, then the most separated.
std::vector<std::size_t> notable_items(const std::vector<KernelItem>& items, std::size_t most);

/// `steps` is not empty.
StepRange range_of_steps(const std::vector<std::int64_t>& steps);

/// Reduces a curve to a size that can be plotted.
void decimate(SeparationCurve& curve);

}  // namespace whydiff::kernel
