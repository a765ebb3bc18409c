#pragma once

#include "align/binding.h"
#include "align/rules.h"

// A dump may hold the model's input only as what its first operator read.
namespace whydiff {

/// Binds the model's inputs that the dump lacks. If it has no results at all, binds those that were read too.
void bind_operands(const formats::Clues& clues, const Graph& graph, Binding& binding);

/// Gives both sides an input, if both have what the reference's first operator read.
void add_first_operand(Described& reference, Described& target);

}  // namespace whydiff
