#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace soak_facts {

struct Placeholder {};

}  // namespace soak_facts

using SoakFact = std::variant<soak_facts::Placeholder>;

}  // namespace whydiff
