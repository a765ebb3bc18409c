#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace fix_facts {

struct Placeholder {};

}  // namespace fix_facts

using FixFact = std::variant<fix_facts::Placeholder>;

}  // namespace whydiff
