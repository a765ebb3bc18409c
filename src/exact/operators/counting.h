#pragma once

#include "exact/registry.h"

namespace whydiff::exact {

Family counting_operators();

}  // namespace whydiff::exact
