#pragma once

#include "inputs/inputs.h"
#include "syntax.h"

namespace whydiff {

/// How many sets of inputs a command takes.
enum class Samples : std::uint8_t { one, several };

/// `--input`, and the options that say how to read or make up inputs.
void add_input_flags(const Syntax& syntax, InputRequest& request, Samples samples = Samples::several);
/// Only the options that say how to read the files of inputs.
void add_input_file_flags(const Syntax& syntax, InputRequest& request);

/// What a file with no header may hold.
extern const Names kStoredTypes;

}  // namespace whydiff
