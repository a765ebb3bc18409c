#pragma once

#include "core/deadline.h"
#include "core/error.h"
#include "formats/memory.h"
// The public names are those of the inner ones, so this comes last: in `v1` they win, and `whydiff::` gives the inner.
#include "whydiff/whydiff.hpp"

namespace whydiff::v1 {

inline formats::Array array_of(std::optional<std::string> name, const TensorView& tensor) {
  return {std::move(name), static_cast<whydiff::DType>(tensor.dtype), tensor.shape, tensor.strides, tensor.data};
}

/// Callers can catch only the public Error.
template <typename Call>
auto with_public_errors(const Call& call) {
  try {
    return call();
  } catch (const std::runtime_error& error) {
    throw Error(error.what());
  } catch (const Overdue& overdue) {
    throw Error(overdue.what());
  }
}

}  // namespace whydiff::v1
