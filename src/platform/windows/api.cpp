#include "platform/windows/api.h"

#include "core/text.h"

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

std::string without_prefix(const std::string& path) {
  if (!path.starts_with(R"(\\?\)") && !path.starts_with(R"(\\.\)")) return path;
  const std::string rest = path.substr(4);
  if (lower_case(rest).starts_with(R"(unc\)")) return R"(\)" + rest.substr(3);
  return rest.find(R"(:\)") == 1 ? rest : path;
}

std::string path_of(HANDLE file) {
  if (GetFileType(file) != FILE_TYPE_DISK) return "";
  return without_prefix(
      text_from([&](wchar_t* text, DWORD length) { return GetFinalPathNameByHandleW(file, text, length, 0); }));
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
