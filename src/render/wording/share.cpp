#include "render/wording/share.h"

#include <fmt/core.h>

namespace whydiff {

std::string share_line(const Share& share, bool is_root_of_kl) {
  return fmt::format("{:3.0f}%  {} (by itself: {} {:.2g})", 100 * share.fraction,
                     share.nodes.empty() ? "input " + share.tensor : listed(share.nodes, 3),
                     is_root_of_kl ? "KL divergence" : "relative L2",
                     is_root_of_kl ? share.error * share.error : share.error);
}

Evidence share_evidence(const Share& share, bool is_root_of_kl) {
  return {{"nodes", share.nodes},
          {"tensor", share.tensor},
          {"share", share.fraction},
          is_root_of_kl ? EvidenceItem{"mean_kl_alone", share.error * share.error}
                        : EvidenceItem{"relative_l2_alone", share.error}};
}

}  // namespace whydiff
