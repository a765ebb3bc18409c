#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace whydiff {

/// Tells which of some files any process has opened.
class OpeningWatch {
 public:
  OpeningWatch() = default;
  OpeningWatch(const OpeningWatch&) = delete;
  OpeningWatch& operator=(const OpeningWatch&) = delete;
  ~OpeningWatch();

  /// The file's number. Nothing, with the reason, if the system will not tell.
  std::optional<int> add(const std::filesystem::path& file, std::error_code& error);
  /// The numbers of those that were opened since the last call.
  std::vector<int> take_opened() const;

 private:
  int events_ = -1;
};

}  // namespace whydiff
