#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/text.h"

namespace whydiff {

constexpr std::string_view kConfigPrefix = "config.";

/// The parts of `runtime[:device][,key=value...]`, whatever the runtime.
struct SpecParts {
  explicit SpecParts(std::string spec);

  void require_one_of(std::string_view what, const std::string& value, const Names& allowed) const;
  void require_small_number(std::string_view what, const std::string& value) const;

  std::string text;
  std::string runtime;
  std::string device;
  /// Keys and values, in order.
  std::vector<std::pair<std::string, std::string>> settings;
};

}  // namespace whydiff
