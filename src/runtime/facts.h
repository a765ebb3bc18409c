#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace runtime_facts {

struct Placeholder {};

}  // namespace runtime_facts

using RuntimeFact = std::variant<runtime_facts::Placeholder>;

}  // namespace whydiff
