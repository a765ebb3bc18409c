#pragma once

#include <vector>

#include "align/fit.h"

namespace whydiff::align {

/// One way to read a tensor.
struct Reading {
  DType dtype = DType::f32;
  formats::Arrangement arrangement;
  /// Whether the type, or the arrangement, is too unusual to assume without evidence.
  bool has_odd_type = false;
  bool has_odd_arrangement = false;
  /// Whether the tensor's values rise and fall with its guide's, and whether they are also near them.
  bool is_borne_out = false;
  bool is_near = false;
  /// Equal for readings that give the same values.
  std::size_t digest = 0;
};

/// What one tensor says about itself.
struct Survey {
  /// Those that its values do not rule out, the commonest first.
  std::vector<Reading> readings;
  /// Whether the values ruled any out.
  bool narrowed = false;
  bool guide_has_fractions = false;
  std::optional<DType> likely_type;
  /// If no reading is near, the axes of a transposition that is no known layout, and under which it agrees.
  Shape other_order;
};

/// Throws if the tensor or its guide cannot be read.
Survey survey(const Fit& fit);

/// The tensor's bytes as a type. Null if their number rules that out.
formats::Reader in_type(const formats::Reader& reader, DType dtype);

/// Whether the shape says nothing about the layout.
bool is_flat(const Shape& shape);

}  // namespace whydiff::align
