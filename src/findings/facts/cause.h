#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace cause_facts {

struct Placeholder {};

}  // namespace cause_facts

using CauseFact = std::variant<cause_facts::Placeholder>;

}  // namespace whydiff
