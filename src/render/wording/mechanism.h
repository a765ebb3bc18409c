#pragma once

#include "findings/misreading.h"
#include "render/wording/wording.h"

namespace whydiff {

bool word_mechanism_fact(const Fact& fact, const Finding& finding, Wording& wording);

/// Completes "The tensor is ...".
std::string misreading_text(const Misreading& reading);
void add_misreading(const Misreading& reading, Evidence& evidence);

}  // namespace whydiff
