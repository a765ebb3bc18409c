#pragma once

#include "host/host.h"
#include "opencl/api.h"

namespace whydiff::worker::opencl {

/// Answers every verb that verbs.h does not: `enter`, `describe`, `bind` and `launch`, which `kernel` sends.
Message answer_stepping(State& state, const Message& request);

}  // namespace whydiff::worker::opencl
