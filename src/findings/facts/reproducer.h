#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace reproducer_facts {

struct Placeholder {};

}  // namespace reproducer_facts

using ReproducerFact = std::variant<reproducer_facts::Placeholder>;

}  // namespace whydiff
