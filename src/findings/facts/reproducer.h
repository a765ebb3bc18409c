#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "core/fact.h"

namespace whydiff {

namespace reproducer_facts {

enum class Hindrance : std::uint8_t {
  no_model,
  no_fault,
  different_inputs,
  fault_in_conversion,
  shows_in_no_part,
  /// No one call shows it, or no one node of ggml's.
  in_no_one_call,
};

/// There is nothing to write.
struct NotWritten {
  Hindrance obstacle = Hindrance::no_fault;
};

/// An error ended the attempt.
struct Failed {
  std::string message;
  /// Set if it was a WriteError: the folder that was asked for.
  std::string unwritable;
};

}  // namespace reproducer_facts

using ReproducerFact = std::variant<reproducer_facts::NotWritten, reproducer_facts::Failed>;

}  // namespace whydiff
