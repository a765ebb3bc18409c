#pragma once

#include "render/wording/wording.h"

namespace whydiff {

bool word_open_fact(const Fact& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff
