#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace format_facts {

struct Placeholder {};

}  // namespace format_facts

using FormatFact = std::variant<format_facts::Placeholder>;

}  // namespace whydiff
