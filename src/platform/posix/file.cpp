#include "platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "platform/storage.h"
#include "platform/system.h"

namespace whydiff {
namespace {

File created(int descriptor, const std::string& name) {
  if (descriptor < 0) throw WriteError(name, last_error());
  return {descriptor, name};
}

/// Null if it fails.
std::shared_ptr<std::byte> view_of(int descriptor, std::int64_t offset, std::size_t bytes, int protection, int flags) {
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  // A mapping may not be empty.
  const std::size_t length = lead + bytes + (bytes == 0 ? 1 : 0);
  void* start = mmap(nullptr, length, protection, flags, descriptor, offset - lead);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start) + lead, [start, length](std::byte*) { munmap(start, length); }};
}

}  // namespace

File File::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw Error("cannot open {}: {}. Check the path.", path, last_error().message());
  File file(descriptor, path);
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    throw Error("{} is a folder, pipe or device. Give the path of an ordinary file.", path);
  }
  return file;
}

File File::create(const std::string& path) {
  return created(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666), path);
}

File File::in_memory(const std::string& label) { return created(memfd_create(label.c_str(), MFD_CLOEXEC), label); }

File File::temporary() {
  const std::string folder = temporary_folder(0);
  std::string path = folder + "/whydiff-XXXXXX";
  const std::string label = temporary_label(folder);
  File file = created(mkostemp(path.data(), O_CLOEXEC), label);
  unlink(path.c_str());
  return file;
}

File::~File() {
  if (native_ != kClosed) close(native_);
}

std::string File::own_path() const { return "/proc/self/fd/" + std::to_string(native_); }

std::int64_t File::size() const {
  struct stat status {};
  if (fstat(native_, &status) != 0) refuse_read();
  return status.st_size;
}

std::int64_t File::read_some(std::int64_t offset, char* destination, std::size_t bytes) const {
  return TEMP_FAILURE_RETRY(pread(native_, destination, bytes, offset));
}

std::int64_t File::write_some(std::int64_t offset, const char* source, std::size_t bytes) const {
  return TEMP_FAILURE_RETRY(pwrite(native_, source, bytes, offset));
}

void File::clear() const {
  if (ftruncate(native_, 0) != 0) throw WriteError(name_, last_error());
}

void File::discard(std::int64_t offset, std::int64_t bytes) const {
  fallocate(native_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);
}

std::shared_ptr<const std::byte> File::map(std::int64_t offset, std::size_t bytes) const {
  std::shared_ptr<const std::byte> view = view_of(native_, offset, bytes, PROT_READ, MAP_SHARED);
  if (!view) refuse_read();
  return view;
}

std::shared_ptr<std::byte> File::map(std::size_t bytes, Writes writes) const {
  // A page that is first touched later would look like a leak.
  const int flags = writes == Writes::shared ? MAP_SHARED | MAP_POPULATE : MAP_PRIVATE;
  std::shared_ptr<std::byte> view = view_of(native_, 0, bytes, PROT_READ | PROT_WRITE, flags);
  if (!view) refuse_read();
  return view;
}

std::FILE* open_stream(const std::string& path) { return std::fopen(path.c_str(), "rbe"); }

std::int64_t position_in(std::FILE* stream) { return ftello(stream); }

}  // namespace whydiff
