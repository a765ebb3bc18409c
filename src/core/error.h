#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace whydiff {

/// Bad input. The message names the file or option and the remedy, and is shown to the user as it is.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace whydiff
