#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace whydiff {

/// An open file with positioned reads and writes. Every failure is an Error that names it.
class File {
 public:
  /// A descriptor, or Windows' handle.
  using Native = std::intptr_t;
  enum class Writes : std::uint8_t { private_copy, shared };

  /// A regular file, read-only.
  static File open(const std::string& path);
  /// A new file. Use StagedOutput for anything that the user asked for.
  static File create(const std::string& path);
  /// A nameless file in memory, which other processes can be handed.
  static File in_memory(const std::string& label);
  /// A nameless file in the temporary folder: nothing is left behind, however the process ends.
  static File temporary();

  /// Takes over one that is open.
  File(Native native, std::string name) : native_(native), name_(std::move(name)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& name() const { return name_; }
  Native native() const { return native_; }
  /// By which this process can open even a nameless file. Empty if the system has no such paths.
  std::string own_path() const;
  std::int64_t size() const;
  /// Reads exactly `bytes`. Safe to call from several threads.
  void read(std::int64_t offset, void* destination, std::size_t bytes) const;
  std::string read_all() const;
  void write(std::int64_t offset, const void* source, std::size_t bytes) const;
  /// No process may have a view of it.
  void clear() const;
  /// Frees the room of these bytes if it can. They then read as zeros.
  void discard(std::int64_t offset, std::int64_t bytes) const;
  /// A read-only view that outlives the File.
  std::shared_ptr<const std::byte> map(std::int64_t offset, std::size_t bytes) const;
  /// A view of its start that can be written.
  std::shared_ptr<std::byte> map(std::size_t bytes, Writes writes) const;

 private:
  static constexpr Native kClosed = -1;

  /// Both give the number of bytes moved, or -1.
  std::int64_t read_some(std::int64_t offset, char* destination, std::size_t bytes) const;
  std::int64_t write_some(std::int64_t offset, const char* source, std::size_t bytes) const;
  [[noreturn]] void refuse_read() const;

  Native native_;
  std::string name_;
};

/// For a library that reads through C's streams. Null if it cannot be opened.
std::FILE* open_stream(const std::string& path);
std::int64_t position_in(std::FILE* stream);

}  // namespace whydiff
