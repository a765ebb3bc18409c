#pragma once

#include "exact/registry.h"

namespace whydiff::exact {

/// The row of every node that has a HostCall.
const Operator& hosted_operator();

}  // namespace whydiff::exact
