#include "render/wording/metrics.h"

#include <cmath>

namespace whydiff {

Evidence part_evidence(const Part& part) {
  Evidence evidence{
      {"begin", part.begin}, {"end", part.end}, {"relative_l2", part.relative_l2}, {"max_abs", part.max_abs}};
  if (part.is_centred) evidence.push_back({"centred", true});
  if (!std::isinf(part.ceiling)) evidence.push_back({"below", part.ceiling});
  return evidence;
}

}  // namespace whydiff
