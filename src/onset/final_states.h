#pragma once

#include "findings/facts/onset.h"
#include "onset/variables.h"

namespace whydiff {

/// For two tables that differ: whether they may be a simulation's states that chaos has parted, or what rules it out.
std::optional<OnsetFact> weigh_chaos(const Variables& table, const std::string& reference_path,
                                     const std::string& target_path);

}  // namespace whydiff
