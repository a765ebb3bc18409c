#include "platform/file.h"

#include <utility>

#include "platform/storage.h"
#include "platform/system.h"

namespace whydiff {

File::File(File&& other) noexcept : native_(std::exchange(other.native_, kClosed)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(native_, other.native_);
  std::swap(name_, other.name_);
  return *this;
}

void File::refuse_read() const { throw Error("cannot read {}: {}", name_, last_error().message()); }

void File::read(std::int64_t offset, void* destination, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const std::int64_t got = read_some(offset + done, static_cast<char*>(destination) + done, bytes - done);
    if (got == 0) throw Error("{} is truncated. Copy or write it again.", name_);
    if (got < 0) refuse_read();
    done += got;
  }
}

std::string File::read_all() const {
  std::string content(size(), '\0');
  read(0, content.data(), content.size());
  return content;
}

void File::write(std::int64_t offset, const void* source, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const std::int64_t put = write_some(offset + done, static_cast<const char*>(source) + done, bytes - done);
    if (put < 0) throw WriteError(name_, last_error());
    done += put;
  }
}

}  // namespace whydiff
