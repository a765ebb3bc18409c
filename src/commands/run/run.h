#pragma once

#include "judge/live_run.h"

namespace whydiff {

Report run(const RunRequest& request, const Options& options);

}  // namespace whydiff
