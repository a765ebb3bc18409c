#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "core/source.h"
#include "core/text.h"

// The .ieb files of OpenVINO's CPU plugin, binary or text. Their values are always in plain row-major order.
namespace whydiff::formats {

/// A binary file gives its type by a number, and releases number the types differently.
class IebNumbering {
 public:
  /// The files of one dump, which are read only if a number is in doubt.
  explicit IebNumbering(Names paths) : paths_(std::move(paths)) {}

  /// Nothing if no release has such a type of that width, or if the dump does not show which is meant.
  std::optional<DType> type_of(int number, std::int64_t width) const;

 private:
  Names paths_;
  mutable std::once_flag once_;
  /// A bit for each numbering that explains every file.
  mutable unsigned possible_ = 0;
};

TensorEntry ieb_entry(std::string name, const std::string& path, const std::shared_ptr<const IebNumbering>& numbering);

}  // namespace whydiff::formats
