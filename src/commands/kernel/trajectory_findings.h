#pragma once

#include "commands/kernel/growth.h"
#include "findings/kernel_results.h"

/// The verdicts on saved trajectories, and their findings.
namespace whydiff::kernel {

KernelItem judge_item(const Histories& histories, std::size_t item, const Crowd& crowd);

/// Where one item surely jumps, the unclear rises of that frame are jumps too.
void settle_unclear(std::vector<KernelItem>& rows);

/// For the items of one tensor, unless they are consistent.
void add_findings(const Histories& histories, std::span<const KernelItem> rows, std::vector<Finding>& findings);

Finding consistent_finding(const std::vector<KernelItem>& rows, bool has_one_tensor);

}  // namespace whydiff::kernel
