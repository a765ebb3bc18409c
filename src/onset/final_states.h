#pragma once

#include "onset/variables.h"

namespace whydiff {

/// For the finding about two tables that differ. If they may be a simulation's states and chaos could have parted
/// them, says so, with the command that tells. If their values rule chaos out, says how.
void weigh_chaos(const Variables& table, const std::string& reference_path, const std::string& target_path,
                 Finding& finding);

}  // namespace whydiff
