#pragma once

#include "ir/revision.h"

namespace whydiff {

/// Writes some of an IR model's layers as NAME.xml, with only their own weights in NAME.bin, and gives the first's
/// path. Every node must be one of the original's, unchanged.
std::string write_ir_revision(const Model& original, const Revision& revision, StagedOutput& folder,
                              const std::string& name);

/// A node of an IR model as the file has it: with the layer's type and inputs, and its attributes as text.
Node as_in_file(const Model& model, std::size_t position);

}  // namespace whydiff
