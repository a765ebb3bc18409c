#pragma once

#include "core/text.h"

// The paths that arguments may name for reading. The guard finds out what else is read.
namespace whydiff {

/// A runner's script, and any setting's value.
Names paths_in_specs(const Names& specs);
/// Of PATH and NAME=PATH.
Names paths_in_inputs(const Names& inputs);
/// Of PATH and PATH#WORD.
Names paths_in_dumps(const Names& dumps);

Names followed_by(Names names, const Names& more);

}  // namespace whydiff
