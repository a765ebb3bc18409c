#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whydiff::fuzz {

struct Target {
  /// Also the name of its folder of seeds.
  std::string_view name;
  /// The file that holds the input, since some readers go by its name.
  std::string_view file;
  void (*read)(const std::string& path);
};

const std::vector<Target>& targets();

/// Whether the target read the input. Refusing it with an Error is fine; anything else that it throws is a fault.
bool feed(const Target& target, std::string_view input);

}  // namespace whydiff::fuzz
