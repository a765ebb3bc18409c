#pragma once

#include "exact/call.h"

namespace whydiff::exact::microsoft {

/// Every result of a node of any domain, as a step of the call's.
Values run_step(const Call& call, Node step, const Values& inputs);

}  // namespace whydiff::exact::microsoft
