#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace whydiff {

/// An open file with positioned reads and writes. Every failure is an Error that names it.
class File {
 public:
  /// A regular file, read-only.
  static File open(const std::string& path);
  /// A new file. Use StagedOutput for anything that the user asked for.
  static File create(const std::string& path);
  /// A nameless file in memory, which other processes can be handed.
  static File in_memory(const std::string& label);
  /// A nameless file in the temporary folder: nothing is left behind, however the process ends.
  static File temporary();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  std::int64_t size() const;
  /// Reads exactly `bytes`. Safe to call from several threads.
  void read(std::int64_t offset, void* destination, std::size_t bytes) const;
  std::string read_all() const;
  void write(std::int64_t offset, const void* source, std::size_t bytes) const;
  void clear() const;
  /// A read-only view that outlives the File.
  std::shared_ptr<const std::byte> map(std::int64_t offset, std::size_t bytes) const;

 private:
  File(int descriptor, std::string name, std::string_view action);

  int descriptor_;
  std::string name_;
};

}  // namespace whydiff
