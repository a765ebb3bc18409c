#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace twin_facts {

struct Placeholder {};

}  // namespace twin_facts

using TwinFact = std::variant<twin_facts::Placeholder>;

}  // namespace whydiff
