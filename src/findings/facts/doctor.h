#pragma once

#include <variant>
#include "core/fact.h"

namespace whydiff {

namespace doctor_facts {

struct Placeholder {};

}  // namespace doctor_facts

using DoctorFact = std::variant<doctor_facts::Placeholder>;

}  // namespace whydiff
