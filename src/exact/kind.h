#pragma once

#include <cstdint>

namespace whydiff::traits {

/// What an operator does with its values.
enum class Kind : std::uint8_t {
  unknown,

  // Those up to `control` add no rounding error of their own.

  /// Holds a tensor.
  constant,
  /// Makes a tensor of a given shape from one value.
  fill,
  /// Reads only a shape or a length.
  shape,
  /// Copies values to places that don't depend on them.
  move,
  /// Chooses among values, as a maximum does, or changes their signs.
  selection,
  /// Gives one of a few discrete answers: a truth value, a position, a whole number.
  comparison,
  /// Works on bits or truth values.
  logic,
  /// Changes the type, and rounds only as that type demands.
  cast,
  /// Leaves the arithmetic to the nodes inside it.
  control,

  // These round.

  /// A few correctly rounded operations on each element.
  arithmetic,
  /// A function of each element that kernels compute with a polynomial or a table.
  function,
  /// Computes values from their positions.
  generator,
  /// Contains matrix products.
  product,
  /// Combines many values into each result.
  reduction,
  /// Scales a row by statistics of that row.
  normalization,
  /// Weighs values by their distance from a computed coordinate.
  interpolation,
  /// Rounds real numbers to a grid.
  quantizer,
  /// Turns a grid's integers into real numbers.
  dequantizer,
};

}  // namespace whydiff::traits
