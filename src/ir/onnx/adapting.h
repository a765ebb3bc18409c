#pragma once

#include <map>
#include <string>

#include "ir/graph.h"
#include "platform/file.h"

// The edits that an accelerator needs. None changes what a model computes.

namespace whydiff {

using InputShapes = std::map<std::string, Shape>;

/// Whether its file gives it no name, so that Node::name is made up.
bool is_unnamed(const Node& node);

/// Writes the ONNX model in `bytes` with the open extents of these inputs fixed, with constants read in place of the
/// tensors in `sizes`, and with every node under its Node::name, by which a runtime tells where it ran. True if it
/// refers to weights in other files.
bool write_adapted(const std::string& bytes, const InputShapes& shapes, const TensorMap& sizes, const File& file);

/// A few independent operators that any accelerator has, in floats and quantized, on inputs with an open or a fixed
/// first extent. It is in no file, so it must be loaded as an excerpt.
Model shape_probe(bool is_open);

}  // namespace whydiff
