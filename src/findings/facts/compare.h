#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace compare_facts {

struct Placeholder {};

}  // namespace compare_facts

using CompareFact = std::variant<compare_facts::Placeholder>;

}  // namespace whydiff
