#include "platform/windows/api.h"

namespace whydiff::windows {

std::wstring wide(std::string_view text) {
  std::wstring result(text.size(), L'\0');
  result.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), text.size(), result.data(), result.size()));
  return result;
}

std::string narrow(std::wstring_view text) {
  std::string result(3 * text.size(), '\0');
  result.resize(
      WideCharToMultiByte(CP_UTF8, 0, text.data(), text.size(), result.data(), result.size(), nullptr, nullptr));
  return result;
}

std::string path_of(HANDLE file) {
  if (GetFileType(file) != FILE_TYPE_DISK) return "";
  const std::string path =
      text_from([&](wchar_t* text, DWORD length) { return GetFinalPathNameByHandleW(file, text, length, 0); });
  constexpr std::string_view kPrefix = R"(\\?\)";
  constexpr std::string_view kSharePrefix = R"(\\?\UNC\)";
  if (path.starts_with(kSharePrefix)) return R"(\\)" + path.substr(kSharePrefix.size());
  return path.substr(path.starts_with(kPrefix) ? kPrefix.size() : 0);
}

std::string path_of(HMODULE module) {
  return text_from([&](wchar_t* text, DWORD length) { return GetModuleFileNameW(module, text, length); });
}

HMODULE module_with(const void* address) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     static_cast<const wchar_t*>(address), &module);
  return module;
}

}  // namespace whydiff::windows
