#pragma once

#include <utility>

#include "align/naming.h"

namespace whydiff::align {

/// Finds the words that mark each side: the fewest whose removal makes the most names agree.
std::pair<Trim, Trim> trim_device_words(const Naming& reference, const Naming& target);

}  // namespace whydiff::align
