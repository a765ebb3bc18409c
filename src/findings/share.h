#pragma once

#include <string>
#include "core/text.h"

namespace whydiff {

/// One place's part in an output's error.
struct Share {
  std::string tensor;
  /// The relative L2 error of the outputs when only this place errs.
  double error = 0;
  /// Its square, as a fraction of the sum of all the squares.
  double fraction = 0;
  /// None for an input.
  Names nodes;
};

}  // namespace whydiff
