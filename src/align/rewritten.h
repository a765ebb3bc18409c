#pragma once

#include "align/pairing.h"
#include "align/rules.h"

namespace whydiff {

/// Pairs two sides by name, and by what else their producers tell: the first operator's input, and for a compiler's own
/// graph, the values.
Pairing pair_described(const Described& reference, const Described& target, const Partners& given);

}  // namespace whydiff
