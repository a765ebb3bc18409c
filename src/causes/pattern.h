#pragma once

#include <array>
#include <functional>
#include <optional>

#include "findings/facts/cause.h"
#include "findings/region.h"
#include "replay/step_test.h"

namespace whydiff {

/// Whether a pattern is worth trying. It is asked before the fit, so only the kind and the name are set.
using PatternTest = std::function<bool(const cause_facts::Pattern&)>;

/// Whether they are of one kind, and about the same attribute or operator.
bool is_same_kind(const cause_facts::Pattern& a, const cause_facts::Pattern& b);
/// Whether one kernel could leave both. The size of its error may depend on the node.
bool is_same_mistake(const cause_facts::Pattern& a, const cause_facts::Pattern& b);

/// Fewer wrong values may fit one of many rules by chance.
constexpr std::int64_t kLeastTellingValues = 6;

/// Those that differ only at ties come first, as they claim the least.
constexpr auto kRoundings = [] {
  using enum cause_facts::Pattern::Rounding;
  return std::array{nearest, ties_away, ties_up, ties_to_odd, toward_zero, down, up};
}();
double to_whole_number(double value, cause_facts::Pattern::Rounding rounding);

/// The values that are wrong in any way but their range.
Mask wrong_values(const Assessment& assessment);

/// The simplest rule that leaves only rounding unexplained, if there is one.
std::optional<cause_facts::Pattern> find_pattern(const Expectation& expectation, const Assessment& assessment,
                                                 const Tensor& got, const PatternTest& is_wanted);

}  // namespace whydiff
