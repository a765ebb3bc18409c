#pragma once

#include <optional>
#include <string>

#include "findings/finding.h"
#include "findings/region.h"
#include "replay/assessment.h"

namespace whydiff {

/// A rule that turns the right values into the wrong ones.
struct Pattern {
  /// A word for scripts, such as "constant-factor".
  std::string kind;
  std::string sentence;
  Evidence evidence;
};

/// The values that are wrong in any way but their range.
Mask wrong_values(const Assessment& assessment);

/// The simplest rule that leaves only rounding unexplained, if there is one.
std::optional<Pattern> find_pattern(const Expectation& expectation, const Assessment& assessment, const Tensor& got);

/// Whether the error follows a rule or keeps to one region, as rounding never does.
bool is_systematic(const Expectation& expectation, const Assessment& assessment, const Tensor& got);

}  // namespace whydiff
