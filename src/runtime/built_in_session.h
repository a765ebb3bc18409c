#pragma once

#include "core/fact.h"
#include "runtime/session.h"

namespace whydiff {

/// A session for `exact` or `emulate:*`. It hands over each tensor as soon as it is computed.
std::unique_ptr<Session> open_built_in_session(const Spec& spec, double timeout);

/// Adds what an emulator had to assume in its runs so far. Other sessions assume nothing.
void add_assumptions(const Session& session, Facts& notes);

}  // namespace whydiff
