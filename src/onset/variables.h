#pragma once

#include "findings/finding.h"
#include "findings/options.h"
#include "formats/views.h"

namespace whydiff {

/// One column of two tables, judged at its own scale.
struct Variable {
  /// Its heading, or else its position from 0.
  std::string name;
  std::vector<double> expected;
  std::vector<double> got;
  Metrics metrics;
  /// The reference's largest finite value, in size.
  double size = 0;
  /// Whether it holds only what rounding leaves of a zero, or differs only in the last printed digit.
  bool is_noise = false;
  /// Whether that rests only on its size beside columns that may have other units.
  bool may_be_quantity = false;
  bool fails = false;
};

/// Two tables of one shape, whose columns are different quantities.
struct Variables {
  std::vector<Variable> columns;
  bool has_headings = false;
  /// Each row is in one of them.
  Shape agreeing_rows;
  Shape parted_rows;
  /// The largest difference in the agreeing rows, over its column's size.
  double agreement = 0;

  /// For a table that fails as a whole, or in a row, though no column does.
  void blame_parted_columns();
  /// Those of the columns that fail.
  Names failing_names() const;
  /// The largest errors for their columns' sizes, in the columns that fail.
  std::vector<Difference> examples() const;
};

/// Nothing unless they are tables of floats with headings. Tables that are `alone` need none if they are narrow.
std::optional<Variables> variables_of(const formats::Reader& reference, const formats::Reader& target, bool alone,
                                      const Requirement& requirement);

}  // namespace whydiff
