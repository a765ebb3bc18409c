#include "render/vulkan.h"

#include <fmt/core.h>

#include <algorithm>

#include "render/wording/doctor/health.h"
#include "render/wording/doctor/loader_words.h"

namespace whydiff {
namespace {

struct Claim {
  const char* title;
  const char* name;
  /// It is shown without --verbose.
  bool is_main = false;
};

constexpr Claim kClaims[] = {
    {"f16 arithmetic", "shaderFloat16", true},
    {"16-bit storage", "storageBuffer16BitAccess", true},
    {"int8 arithmetic", "shaderInt8"},
    {"integer dot product", "shaderIntegerDotProduct"},
    {"fast int8 dot product", "integerDotProduct4x8BitPackedSignedAccelerated", true},
    {"f64", "shaderFloat64"},
    {"cooperative matrices", "cooperativeMatrix", true},
    {"subgroup size", "subgroupSize", true},
    {"can keep f32 subnormals", "shaderDenormPreserveFloat32"},
    {"can keep f16 subnormals", "shaderDenormPreserveFloat16"},
    {"can flush f32 subnormals", "shaderDenormFlushToZeroFloat32"},
    {"can flush f16 subnormals", "shaderDenormFlushToZeroFloat16"},
    {"can round f32 to nearest", "shaderRoundingModeRTEFloat32"},
    {"can round f16 to nearest", "shaderRoundingModeRTEFloat16"},
    {"can round f32 toward zero", "shaderRoundingModeRTZFloat32"},
    {"can round f16 toward zero", "shaderRoundingModeRTZFloat16"},
    {"can keep f32 Inf and NaN", "shaderSignedZeroInfNanPreserveFloat32"},
    {"can keep f16 Inf and NaN", "shaderSignedZeroInfNanPreserveFloat16"},
    {"bytes in a storage buffer", "maxStorageBufferRange", true},
    {"bytes in an allocation", "maxMemoryAllocationSize"},
    {"bytes of shared memory", "maxComputeSharedMemorySize"},
    {"threads in a work group", "maxComputeWorkGroupInvocations"},
};

std::string status_of(const VulkanDevice& device) {
  return device.failure ? fmt::format("fails at \"{}\"", name_of(device.failure->step)) : "opens";
}

void add_vulkan_devices(const DoctorResults& doctor, const TextStyle& style, Page& page) {
  std::vector<TableRow> rows{{{"Vulkan devices", "type", "driver", ""}}};
  for (const VulkanDevice& device : doctor.vulkan_devices) {
    Names remarks{"Vulkan " + device.version.text()};
    if (!device.driver.empty()) remarks.insert(remarks.begin(), status_of(device));
    if (style.verbose && !device.driver_version.empty()) remarks.push_back(device.driver_version);
    rows.push_back({{fmt::format("#{} {}", rows.size() - 1, device.name), name_of(device.type), device.driver,
                     joined(remarks, ", ")},
                    device.failure ? Tone::bad : Tone::plain});
  }
  for (const DoctorDriver& driver : doctor.vulkan_drivers) {
    // Mesa installs a driver for every maker's GPUs.
    if (driver.health == Health::idle && !style.verbose) continue;
    if (std::ranges::count(doctor.vulkan_devices, driver.label, &VulkanDevice::driver) > 0) continue;
    rows.push_back({{"none", "", driver.label, health_text(driver.health)},
                    driver.health == Health::broken ? Tone::bad : Tone::faint});
  }
  if (rows.size() > 1) page.table(rows);
}

void add_claims(const std::vector<VulkanDevice>& devices, const TextStyle& style, Page& page) {
  std::vector<TableRow> rows{{{"Vulkan, advertised"}}};
  for (std::size_t i = 0; i < devices.size(); ++i) rows[0].cells.push_back(fmt::format("#{}", i));
  for (const Claim& claim : kClaims) {
    if (!claim.is_main && !style.verbose) continue;
    TableRow& row = rows.emplace_back(TableRow{{claim.title}});
    for (const VulkanDevice& device : devices) {
      row.cells.push_back(device.limits.contains(claim.name) ? with_commas(device.limits.at(claim.name))
                          : device.has(claim.name)           ? "yes"
                                                             : "no");
    }
  }
  page.table(rows);
}

}  // namespace

void add_vulkan_text(const DoctorResults& doctor, const TextStyle& style, Page& page) {
  add_vulkan_devices(doctor, style, page);
  const std::vector<VulkanDevice>& devices = doctor.vulkan_devices;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].failure) continue;
    page.paragraph(fmt::format("#{}: llama.cpp {}.", i, doctor_facts::llama_cpp_text(devices[i], i)), 2);
    page.paragraph(fmt::format("#{}: WebGPU {}.", i, doctor_facts::webgpu_text(devices[i])), 2);
  }
  if (!devices.empty() && (style.verbose || !doctor.lowest_broken_layer)) add_claims(devices, style, page);
}

}  // namespace whydiff
