#pragma once

#include "commands/pytorch/lineup.h"

namespace whydiff::pytorch {

/// The first call and node at which these outputs of the module and of the file part, and why if the tensors show that.
/// Its first fact is a `Parted`. `call` is set to the position of that call, if there is one.
Finding find_parting(const Trace& module, Truth& file, const Lineup& lineup, const Names& of_module,
                     const Names& of_file, std::optional<std::size_t>& call);

}  // namespace whydiff::pytorch
