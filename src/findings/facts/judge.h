#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace judge_facts {

struct Placeholder {};

}  // namespace judge_facts

using JudgeFact = std::variant<judge_facts::Placeholder>;

}  // namespace whydiff
