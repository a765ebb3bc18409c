#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace platform_facts {

struct Placeholder {};

}  // namespace platform_facts

using PlatformFact = std::variant<platform_facts::Placeholder>;

}  // namespace whydiff
