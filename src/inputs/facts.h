#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace input_facts {

struct Placeholder {};

}  // namespace input_facts

using InputFact = std::variant<input_facts::Placeholder>;

}  // namespace whydiff
