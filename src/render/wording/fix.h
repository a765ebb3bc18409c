#pragma once

#include "findings/fix_results.h"
#include "findings/report.h"

namespace whydiff {

std::string fix_headline(const Report& report);
std::string_view name_of(KeptFor reason);
/// A clause: "its result reaches 1.2e+06".
std::string why_kept(const KeptNode& kept);
/// What became of the outputs with it in f16, or "".
std::string outcome_in_f16(const KeptNode& kept);

}  // namespace whydiff
