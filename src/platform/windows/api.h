#pragma once

#include <windows.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

// What every use of Windows' own API needs.
namespace whydiff::windows {

/// Bytes that are not UTF-8 become U+FFFD, and so does half of a surrogate pair on the way back.
std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);

/// With backslashes, which some calls insist on.
inline std::wstring wide_path(const std::string& path) { return std::filesystem::path(wide(path)).make_preferred(); }

inline HANDLE handle_of(std::intptr_t number) { return std::bit_cast<HANDLE>(number); }
inline std::intptr_t number_of(HANDLE handle) { return std::bit_cast<std::intptr_t>(handle); }

struct Closer {
  void operator()(HANDLE handle) const {
    if (handle != INVALID_HANDLE_VALUE) CloseHandle(handle);
  }
};
using Handle = std::unique_ptr<void, Closer>;

/// The longest path, variable or command line.
constexpr DWORD kMostLetters = 1 << 15;

/// Of a call that fills a buffer of a given length, and returns the length that it used.
template <typename Call>
std::string text_from(const Call& call) {
  std::wstring text(kMostLetters, L'\0');
  text.resize(std::min<std::size_t>(call(text.data(), kMostLetters), kMostLetters));
  return narrow(text);
}

/// A drive's or a share's path as people write it, where it starts with `\\?\` or `\\.\`.
std::string without_prefix(const std::string& path);
/// After every link. Empty if it is no file on a disk.
std::string path_of(HANDLE file);
std::string path_of(HMODULE module);
/// The module that holds this address, or null.
HMODULE module_with(const void* address);

}  // namespace whydiff::windows
