#pragma once

#include "runtime/session.h"

namespace whydiff {

/// A session for `exact` or `emulate:*`. It hands over each tensor as soon as it is computed.
std::unique_ptr<Session> open_built_in_session(const Spec& spec, double timeout);

}  // namespace whydiff
