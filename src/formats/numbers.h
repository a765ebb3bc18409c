#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/views.h"

namespace whydiff::formats {

/// Collects printed numbers, and finds the narrowest usual type that they were printed from.
class PrintedNumbers {
 public:
  /// False if the text is not a number. Infinities, NaN and booleans count, as C, Python and Windows print them,
  /// and so do Fortran's exponents.
  bool add(std::string_view text);
  std::size_t size() const { return values_.size(); }
  double operator[](std::size_t i) const { return values_[i]; }
  bool are_whole() const { return integers_.size() == size(); }
  /// The most that printing has moved a value, if every finite one has as many decimals and no exponent. Otherwise 0.
  double printing_error() const;
  /// i64 if none has a point or an exponent, else f32 or f64. It is Coarse if printing lost digits.
  Reader finish(const Shape& shape) const;

 private:
  /// Whether each value prints as one of the type's values would.
  bool could_be(DType type) const;

  std::vector<double> values_;
  /// Kept as long as every value is one, since f64 does not hold them all.
  std::vector<std::int64_t> integers_;
  /// The most significant digits that any value has.
  int digits_ = 0;
  std::optional<int> decimals_;
};

bool is_printed_number(std::string_view text);

/// Whether a line that starts so is no part of the values: a `#` comment, or the fence of a Markdown block.
bool is_comment(std::string_view line);

/// For text that stands where a number should.
[[noreturn]] void refuse_cell(std::string_view cell, const std::string& path, std::int64_t line);

/// "1x3x224x224".
std::optional<Shape> shape_from(std::string_view text);

}  // namespace whydiff::formats
