#include "render/wording/share.h"

#include <fmt/core.h>

namespace whydiff {

std::string share_line(const Share& share) {
  return fmt::format("{:3.0f}%  {} ({:.2g} alone)", 100 * share.fraction,
                     share.nodes.empty() ? "input " + share.tensor : listed(share.nodes, 3), share.error);
}

Evidence share_evidence(const Share& share) {
  return {
      {"nodes", share.nodes}, {"tensor", share.tensor}, {"share", share.fraction}, {"relative_l2_alone", share.error}};
}

}  // namespace whydiff
