#pragma once

#include "command.h"

namespace whydiff {

/// The help on SPECs.
extern const std::string kSpecHelp;

void add_json_flag(const Syntax& syntax, Settings& settings);
/// `--json`, `--verbose` and `--html`.
void add_report_flags(const Syntax& syntax, Settings& settings);
Flag add_timeout_flag(const Syntax& syntax, Settings& settings);
/// `--timeout`, `--memory` and `--threads`.
void add_resource_flags(const Syntax& syntax, Settings& settings);
void add_requirement_flags(const Syntax& syntax, Settings& settings);
/// All of the above, and what else `run` and `compare` both take.
void add_diagnosis_flags(const Syntax& syntax, Settings& settings);

}  // namespace whydiff
