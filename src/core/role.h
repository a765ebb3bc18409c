#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace whydiff {

enum class Role : std::uint8_t { unknown, input, intermediate, output };

inline std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, 4> kNames{"unknown", "input", "intermediate", "output"};
  return kNames.at(static_cast<std::size_t>(role));
}

}  // namespace whydiff
