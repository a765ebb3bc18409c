#pragma once

#include "findings/report.h"
#include "render/wording/wording.h"

namespace whydiff {

/// A finding's wording, with the commands to run next. Each runs as it is printed. Where one would need something that
/// is not known, the advice says it in prose.
Wording wording_in(const Report& report, const Finding& finding);

/// The advice and its commands, as one text.
std::string whole_advice(const Wording& wording);

}  // namespace whydiff
