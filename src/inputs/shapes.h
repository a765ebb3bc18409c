#pragma once

#include "inputs/inputs.h"
#include "inputs/purpose.h"

namespace whydiff {

using ShapeMap = std::map<std::string, Shape>;

/// The arguments of `--shape`.
ShapeMap parse_shapes(const Model& model, const Names& arguments);

struct MadeUpShapes {
  ShapeMap shapes;
  /// The tokens that are fed, or the second axis of the first input.
  std::int64_t length = 1;
  /// Of a decoder with a cache: the tokens in it.
  std::optional<std::int64_t> past;
};

/// A shape for each input. Those that are `given` also fix the dynamic axes of the others that name them.
MadeUpShapes make_up_shapes(const Model& model, const ShapeMap& given, Purpose purpose);

}  // namespace whydiff
