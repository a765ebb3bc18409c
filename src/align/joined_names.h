#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace whydiff::align {

/// Splits the name of a fused operator, which joins those of its parts with nothing between: "Conv_0Relu_1".
class JoinedNames {
 public:
  /// A name that a part may have. One that several share is no part.
  void add(std::string_view name, std::size_t id);

  /// The ids of two or more parts, in the name's order. Empty unless the name splits in exactly one way.
  std::vector<std::size_t> parts_of(std::string_view name) const;

 private:
  std::unordered_map<std::string, std::optional<std::size_t>> ids_;
  std::set<std::size_t> lengths_;
};

}  // namespace whydiff::align
