#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace replay_facts {

struct Placeholder {};

}  // namespace replay_facts

using ReplayFact = std::variant<replay_facts::Placeholder>;

}  // namespace whydiff
