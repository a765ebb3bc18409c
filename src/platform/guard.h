#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/text.h"
#include "platform/watch.h"

namespace whydiff {

/// Something that a command is going to write.
struct Output {
  /// The option that chose it, such as "--json".
  std::string flag;
  std::string path;
  /// How a report of this kind begins, by which an older one is known. Empty for anything else.
  std::string opening = {};
  bool is_folder = false;
};

/// Keeps a command from writing onto a file that it reads, or writes for another purpose, under any name.
///
/// Runtimes and runners open files that no argument names, so the system is asked to report every opening of a file
/// that would be replaced. Only an older report is not watched, since browsers and folder listings open those.
/// While a guard lives, every StagedOutput of the process consults it. Several may live at once.
class Guard {
 public:
  /// Throws if an output is another output, a standard stream's file, or one of `inputs`.
  Guard(const std::vector<Output>& outputs, const Names& inputs);
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();

  /// Whether a file that would be replaced has been read so far.
  bool is_breached();
  /// Throws if so.
  void check();
  /// Whether the path holds nothing, or an older report. A command that has failed may not have come to all its
  /// inputs, so it can replace nothing else.
  bool is_expendable(const std::string& path) const;

 private:
  friend void count_as_read(const std::string& path);
  friend void require_replaceable(const std::filesystem::path& destination);

  struct Claim {
    Output output;
    std::filesystem::path place;
    bool existed = false;
    /// The number of the watch on the file that is there. Nothing if it is expendable.
    std::optional<int> watch;
    bool is_read = false;
  };

  void claim(const Output& output, const Names& inputs);
  void watch(Claim& claim);
  void take_events();

  std::vector<Claim> claims_;
  OpeningWatch openings_;
  std::mutex mutex_;
};

/// For a file that belongs to an input but may never be opened, such as a dump's unpaired tensor.
void count_as_read(const std::string& path);

/// Throws if a guard forbids writing at this resolved path now.
void require_replaceable(const std::filesystem::path& destination);

/// Such a report is printed, whatever file is behind the stream.
bool is_standard_stream(const std::string& path);

}  // namespace whydiff
