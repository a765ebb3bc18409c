#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace align_facts {

struct Placeholder {};

}  // namespace align_facts

using AlignFact = std::variant<align_facts::Placeholder>;

}  // namespace whydiff
