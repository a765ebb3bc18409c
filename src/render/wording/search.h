#pragma once

#include "render/wording/wording.h"

namespace whydiff {

/// False for a fact of another family.
bool word_search_fact(const Fact& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff
