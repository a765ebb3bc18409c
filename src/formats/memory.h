#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/views.h"

namespace whydiff::formats {

/// An array in a caller's memory, which must outlive whatever is made from it.
struct Array {
  /// Nothing for an array that is given by itself, which pairs with any other single tensor.
  std::optional<std::string> name;
  DType dtype = DType::f32;
  Shape shape;
  /// In elements. Empty if it is dense and row-major.
  Shape strides;
  const void* data = nullptr;
};

/// How messages refer to an array among those that have this label.
std::string origin_of(const std::optional<std::string>& name, const std::string& label);

/// Reads it where it lies. Throws, naming the origin, if it is not a valid array.
Reader open_array(const Array& array, const std::string& origin);

/// The arrays are in execution order, under their true names.
TensorSource open_arrays(const std::string& label, const std::vector<Array>& arrays);

}  // namespace whydiff::formats
