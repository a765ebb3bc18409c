#include "platform/file.h"

#include "platform/scratch_folder.h"
#include "platform/storage.h"
#include "platform/system.h"
#include "platform/windows/api.h"
// This needs windows.h first.
#include <winioctl.h>

namespace whydiff {
using namespace windows;
namespace {

/// As on other systems, an open file keeps no one from renaming or removing it.
constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr std::size_t kMostAtOnce = std::size_t{1} << 30;

File created(const std::string& path, const std::string& name, DWORD flags) {
  HANDLE handle =
      CreateFileW(wide(path).c_str(), GENERIC_READ | GENERIC_WRITE, kShared, nullptr, CREATE_NEW, flags, nullptr);
  if (handle == INVALID_HANDLE_VALUE) throw WriteError(name, last_error());
  return {number_of(handle), name};
}

OVERLAPPED place_at(std::int64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

/// Null if it fails.
std::shared_ptr<std::byte> view_of(HANDLE file, std::int64_t offset, std::size_t bytes, DWORD protection,
                                   DWORD access) {
  // An empty view cannot be made.
  if (bytes == 0) return std::make_shared<std::byte>();
  constexpr std::int64_t kGranularity = 1 << 16;
  const std::int64_t lead = offset % kGranularity;
  const OVERLAPPED first = place_at(offset - lead);
  const Handle mapping(CreateFileMappingW(file, nullptr, protection, 0, 0, nullptr));
  void* start = mapping ? MapViewOfFile(mapping.get(), access, first.OffsetHigh, first.Offset, lead + bytes) : nullptr;
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start) + lead, [start](std::byte*) { UnmapViewOfFile(start); }};
}

}  // namespace

File File::open(const std::string& path) {
  // The flag lets a folder be opened, and so be told from a file that may not be read.
  HANDLE handle = CreateFileW(wide(path).c_str(), GENERIC_READ, kShared, nullptr, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (handle == INVALID_HANDLE_VALUE) throw Error("cannot open {}: {}. Check the path.", path, last_error().message());
  File file(number_of(handle), path);
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileType(handle) != FILE_TYPE_DISK || GetFileInformationByHandle(handle, &facts) == 0 ||
      (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    throw Error("{} is a folder, pipe or device. Give the path of an ordinary file.", path);
  }
  return file;
}

File File::create(const std::string& path) { return created(path, path, FILE_ATTRIBUTE_NORMAL); }

// Windows writes a temporary file to the disk only when it is short of memory.
File File::in_memory(const std::string& /*label*/) { return temporary(); }

File File::temporary() {
  const std::string folder = temporary_folder(0);
  return created(folder + "\\" + unique_name(), temporary_label(folder),
                 FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
}

File::~File() {
  if (native_ != kClosed) CloseHandle(handle_of(native_));
}

// Most libraries do not open files in the way that one which is to be deleted demands.
std::string File::own_path() const { return ""; }

std::int64_t File::size() const {
  LARGE_INTEGER bytes{};
  if (GetFileSizeEx(handle_of(native_), &bytes) == 0) refuse_read();
  return bytes.QuadPart;
}

std::int64_t File::read_some(std::int64_t offset, char* destination, std::size_t bytes) const {
  OVERLAPPED place = place_at(offset);
  DWORD got = 0;
  if (ReadFile(handle_of(native_), destination, std::min(bytes, kMostAtOnce), &got, &place) != 0) return got;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

std::int64_t File::write_some(std::int64_t offset, const char* source, std::size_t bytes) const {
  OVERLAPPED place = place_at(offset);
  DWORD put = 0;
  if (WriteFile(handle_of(native_), source, std::min(bytes, kMostAtOnce), &put, &place) == 0) return -1;
  return put;
}

void File::clear() const {
  FILE_END_OF_FILE_INFO end{};
  if (SetFileInformationByHandle(handle_of(native_), FileEndOfFileInfo, &end, sizeof end) == 0) {
    throw WriteError(name_, last_error());
  }
}

void File::discard(std::int64_t offset, std::int64_t bytes) const {
  HANDLE handle = handle_of(native_);
  FILE_ZERO_DATA_INFORMATION range{};
  range.FileOffset.QuadPart = offset;
  range.BeyondFinalZero.QuadPart = offset + bytes;
  DWORD unused = 0;
  if (DeviceIoControl(handle, FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &unused, nullptr) == 0) return;
  DeviceIoControl(handle, FSCTL_SET_ZERO_DATA, &range, sizeof range, nullptr, 0, &unused, nullptr);
}

std::shared_ptr<const std::byte> File::map(std::int64_t offset, std::size_t bytes) const {
  std::shared_ptr<const std::byte> view = view_of(handle_of(native_), offset, bytes, PAGE_READONLY, FILE_MAP_READ);
  if (!view) refuse_read();
  return view;
}

std::shared_ptr<std::byte> File::map(std::size_t bytes, Writes writes) const {
  const bool is_shared = writes == Writes::shared;
  std::shared_ptr<std::byte> view = view_of(handle_of(native_), 0, bytes, is_shared ? PAGE_READWRITE : PAGE_WRITECOPY,
                                            is_shared ? FILE_MAP_WRITE : FILE_MAP_COPY);
  if (!view) refuse_read();
  return view;
}

std::FILE* open_stream(const std::string& path) { return _wfopen(wide(path).c_str(), L"rbN"); }

std::int64_t position_in(std::FILE* stream) { return _ftelli64(stream); }

}  // namespace whydiff
