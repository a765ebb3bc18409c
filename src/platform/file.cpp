#include "platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "platform/storage.h"

namespace whydiff {

File::File(int descriptor, std::string name, std::string_view action)
    : descriptor_(descriptor), name_(std::move(name)) {
  if (descriptor_ >= 0) return;
  if (action == "create") throw WriteError(name_, errno);
  throw Error("cannot {} {}: {}. Check the path.", action, name_, std::strerror(errno));
}

File File::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path, "open");
  struct stat status {};
  if (fstat(file.descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    throw Error("{} is a folder, pipe or device. Give the path of an ordinary file.", path);
  }
  return file;
}

File File::create(const std::string& path) {
  return {::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666), path, "create"};
}

File File::in_memory(const std::string& label) { return {memfd_create(label.c_str(), MFD_CLOEXEC), label, "create"}; }

File File::temporary() {
  const std::string folder = temporary_folder(0);
  std::string path = folder + "/whydiff-XXXXXX";
  const std::string label = fmt::format("a temporary file in {} (TMPDIR chooses the folder)", folder);
  File file(mkostemp(path.data(), O_CLOEXEC), label, "create");
  unlink(path.c_str());
  return file;
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::int64_t File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw Error("cannot read {}: {}", name_, std::strerror(errno));
  return status.st_size;
}

void File::read(std::int64_t offset, void* destination, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(destination) + done, bytes - done, offset + done);
    if (got == 0) throw Error("{} is truncated. Copy or write it again.", name_);
    if (got < 0 && errno != EINTR) throw Error("cannot read {}: {}", name_, std::strerror(errno));
    if (got > 0) done += got;
  }
}

std::string File::read_all() const {
  std::string content(size(), '\0');
  read(0, content.data(), content.size());
  return content;
}

void File::write(std::int64_t offset, const void* source, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(descriptor_, static_cast<const char*>(source) + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) throw WriteError(name_, errno);
    if (put > 0) done += put;
  }
}

void File::clear() const {
  if (ftruncate(descriptor_, 0) != 0) throw WriteError(name_, errno);
}

std::shared_ptr<const std::byte> File::map(std::int64_t offset, std::size_t bytes) const {
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  // A mapping may not be empty.
  const std::size_t length = lead + bytes + (bytes == 0 ? 1 : 0);
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor_, offset - lead);
  if (start == MAP_FAILED) throw Error("cannot read {}: {}", name_, std::strerror(errno));
  return {static_cast<const std::byte*>(start) + lead, [start, length](const std::byte*) { munmap(start, length); }};
}

}  // namespace whydiff
