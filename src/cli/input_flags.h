#pragma once

#include "diagnose/inputs.h"
#include "syntax.h"

namespace whydiff {

/// `--input`, and the options that say how to read or make up inputs.
void add_input_flags(const Syntax& syntax, InputRequest& request);

}  // namespace whydiff
