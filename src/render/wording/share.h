#pragma once

#include "findings/finding.h"
#include "findings/share.h"
#include "render/wording/wording.h"

namespace whydiff {

/// " 42%  conv3 (0.02 alone)": one of a finding's details.
std::string share_line(const Share& share, bool is_root_of_kl = false);
/// One entry of the evidence `shares`.
Evidence share_evidence(const Share& share, bool is_root_of_kl = false);

}  // namespace whydiff
