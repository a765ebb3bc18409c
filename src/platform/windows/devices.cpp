#include "platform/devices.h"

#include <charconv>
#include <functional>

#include "core/text.h"
#include "platform/windows/api.h"
// This needs windows.h first.
#include <setupapi.h>

namespace whydiff {
using namespace windows;
namespace {

constexpr GUID kDisplayClass{0x4d36e968, 0xe325, 0x11ce, {0xbf, 0xc1, 0x08, 0x00, 0x2b, 0xe1, 0x03, 0x18}};
constexpr GUID kAcceleratorClass{0xf01a9d53, 0x3ff6, 0x48d2, {0x9f, 0x97, 0xc8, 0xa7, 0x00, 0x4b, 0xe1, 0x0c}};
/// A part of an adapter's driver may be installed as a device of its own.
constexpr GUID kComponentClass{0x5c4c3332, 0x344d, 0x483c, {0x87, 0x39, 0x25, 0x9e, 0x93, 0x4c, 0x9c, 0xc8}};

class Device {
 public:
  Device(HDEVINFO set, SP_DEVINFO_DATA& data) : set_(set), data_(data) {}

  /// The first, if it is a list.
  std::string property(DWORD which) const {
    return text_from([&](wchar_t* text, DWORD size) {
      SetupDiGetDeviceRegistryPropertyW(set_, &data_, which, nullptr, reinterpret_cast<BYTE*>(text), size, nullptr);
      return std::wcslen(text);
    });
  }

  /// The strings of a value under its driver's key.
  Names driver_value(const wchar_t* name) const {
    HKEY key = SetupDiOpenDevRegKey(set_, &data_, DICS_FLAG_GLOBAL, 0, DIREG_DRV, KEY_QUERY_VALUE);
    if (key == INVALID_HANDLE_VALUE) return {};
    const auto read = [&](wchar_t* text, DWORD size) -> DWORD {
      const LSTATUS status =
          RegGetValueW(key, nullptr, name, RRF_RT_REG_SZ | RRF_RT_REG_MULTI_SZ, nullptr, text, &size);
      return status == ERROR_SUCCESS ? size / sizeof(wchar_t) : 0;
    };
    Names strings = split(text_from(read), '\0');
    RegCloseKey(key);
    std::erase(strings, "");
    return strings;
  }

 private:
  HDEVINFO set_;
  SP_DEVINFO_DATA& data_;
};

void for_each_present(const GUID& kind, const std::function<void(const Device&)>& visit) {
  HDEVINFO set = SetupDiGetClassDevsW(&kind, nullptr, nullptr, DIGCF_PRESENT);
  SP_DEVINFO_DATA data{sizeof data};
  for (DWORD i = 0; SetupDiEnumDeviceInfo(set, i, &data) != 0; ++i) visit({set, data});
  SetupDiDestroyDeviceInfoList(set);
}

const char* subkey_of(DriverApi api) {
  return api == DriverApi::opencl ? R"(SOFTWARE\Khronos\OpenCL\Vendors)" : R"(SOFTWARE\Khronos\Vulkan\Drivers)";
}

void add_listed(DriverApi api, std::vector<DriverEntry>& entries) {
  HKEY key = nullptr;
  if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, wide(subkey_of(api)).c_str(), 0, KEY_READ, &key) != ERROR_SUCCESS) return;
  std::wstring name(kMostLetters, L'\0');
  for (DWORD i = 0, length = kMostLetters - 1;
       RegEnumValueW(key, i, name.data(), &length, nullptr, nullptr, nullptr, nullptr) == ERROR_SUCCESS;
       ++i, length = kMostLetters - 1) {
    DWORD value = 0;
    DWORD bytes = sizeof value;
    const bool is_number =
        RegGetValueW(key, nullptr, name.c_str(), RRF_RT_REG_DWORD, nullptr, &value, &bytes) == ERROR_SUCCESS;
    if (length > 0) entries.push_back({narrow({name.data(), length}), registry_key_of(api), is_number && value == 0});
  }
  RegCloseKey(key);
}

}  // namespace

Devices list_devices(const std::filesystem::path& /*root*/) {
  std::vector<Card> cards;
  for (const bool is_accelerator : {false, true}) {
    for_each_present(is_accelerator ? kAcceleratorClass : kDisplayClass, [&](const Device& device) {
      constexpr std::string_view kStart = R"(PCI\VEN_)";
      const std::string id = device.property(SPDRP_HARDWAREID);
      if (!id.starts_with(kStart)) return;
      Card& card = cards.emplace_back(Card{0, is_accelerator});
      std::from_chars(id.data() + kStart.size(), id.data() + id.size(), card.vendor, 16);
    });
  }
  return {cards.empty() ? std::nullopt : std::optional(cards)};
}

// Direct3D's software adapter, which WebGPU takes if there is no other, is in a DLL of its own.
bool may_hold_a_device() { return GetModuleHandleW(L"d3d10warp.dll") == nullptr; }

std::string registry_key_of(DriverApi api) { return std::string(R"(HKLM\)") + subkey_of(api); }

std::vector<DriverEntry> drivers_in_registry(DriverApi api) {
  std::vector<DriverEntry> entries;
  for (const GUID& kind : {kDisplayClass, kAcceleratorClass, kComponentClass}) {
    for_each_present(kind, [&](const Device& device) {
      for (const std::string& file :
           device.driver_value(api == DriverApi::opencl ? L"OpenCLDriverName" : L"VulkanDriverName")) {
        entries.push_back({file, R"(HKLM\SYSTEM\CurrentControlSet\Control\Class\)" + device.property(SPDRP_DRIVER)});
      }
    });
  }
  add_listed(api, entries);
  return entries;
}

}  // namespace whydiff
