#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace onset_facts {

struct Placeholder {};

}  // namespace onset_facts

using OnsetFact = std::variant<onset_facts::Placeholder>;

}  // namespace whydiff
