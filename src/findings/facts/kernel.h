#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace kernel_facts {

struct Placeholder {};

}  // namespace kernel_facts

using KernelFact = std::variant<kernel_facts::Placeholder>;

}  // namespace whydiff
