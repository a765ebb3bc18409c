#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/raw_array.h"

namespace whydiff::formats {

/// A text file with a line that describes a tensor, and then a value on each line.
class ValueLines {
 public:
  explicit ValueLines(std::string path);
  ValueLines(const ValueLines&) = delete;
  ValueLines& operator=(const ValueLines&) = delete;

  std::string_view heading() const { return heading_; }
  /// Flat, as f64, or as i64 if `are_integers`. Throws unless there are so many.
  Tensor values(std::int64_t count, bool are_integers = false) const;

 private:
  std::string path_;
  MappedFile file_;
  std::string storage_;
  std::string_view heading_;
  std::string_view body_;
};

}  // namespace whydiff::formats
