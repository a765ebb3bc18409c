#pragma once

#include "findings/kernel_results.h"

namespace whydiff {

std::string_view name_of(FirstDifference::Source source);

/// A sentence or two.
std::string explanation_of(const FirstDifference& difference);

}  // namespace whydiff
