#pragma once

#include <span>

// The functions that networks spend their time in, for many values at once. Each is right to a few last places of a
// double over its whole range, and treats NaN and Inf as the C library does.

namespace whydiff::exact {

/// Replaces each value by the function of it.
using Curve = void (*)(std::span<double> values);

struct Curves {
  Curve exp;
  Curve erf;
  Curve erfc;
  Curve sigmoid;
  Curve tanh;
  /// What softmax shifts its values by. NaN if any is.
  double (*maximum)(std::span<const double> values);
};

/// Those of the best instruction set that this processor has.
const Curves& curves();

}  // namespace whydiff::exact
