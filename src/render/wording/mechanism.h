#pragma once

#include "findings/misreading.h"
#include "render/wording/wording.h"

namespace whydiff {

/// Completes "The tensor is ...".
std::string misreading_text(const Misreading& reading);
void add_misreading(const Misreading& reading, Evidence& evidence);

}  // namespace whydiff
