#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>

namespace whydiff {

/// Remembers which bytes a store holds. Files are cut where their content says, so an edited model shares its pieces
/// with the original, however its weights have moved.
class PieceIndex {
 public:
  /// Calls `store` with the bytes that the store lacks, which go to its end, and `copy` with the stretches of the
  /// store that make up the content, in order.
  void add(std::string_view content, const std::function<void(std::string_view)>& store,
           const std::function<void(std::int64_t offset, std::int64_t count)>& copy);

 private:
  /// By a piece's length and a hash of each half. Two of a million pieces share one at odds below 1 in 10^7, even if
  /// they share a half.
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::int64_t> offsets_;
  std::int64_t stored_ = 0;
};

}  // namespace whydiff
