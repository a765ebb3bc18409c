#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "findings/probe_failure.h"

namespace whydiff {

/// As Vulkan packs it.
struct VulkanVersion {
  std::uint32_t bits = 0;

  static constexpr VulkanVersion of(std::uint32_t major, std::uint32_t minor, std::uint32_t patch = 0) {
    return {major << 22 | minor << 12 | patch};
  }
  bool is_before(VulkanVersion other) const { return bits < other.bits; }
  std::string text() const {
    return std::to_string(bits >> 22) + "." + std::to_string(bits >> 12 & 0x3ff) + "." + std::to_string(bits & 0xfff);
  }
};

/// What a program will make of a device, by the rules in its source.
struct VulkanUse {
  enum class Kind : std::uint8_t {
    used,
    /// Only on request.
    software,
    /// The program takes one of the entries for this GPU.
    one_of_several,
    /// It takes another, or a variable chooses another.
    passed_over,
    old_loader,
    old_device,
    missing_features,
  };

  Kind kind = Kind::used;
  /// Of `missing_features`, by Vulkan's names.
  Names missing;
  /// It may compute in f16 there.
  bool f16 = false;
};

constexpr const char* name_of(VulkanUse::Kind kind) {
  constexpr const char* kNames[] = {"used",       "software",   "one-of-several",  "passed-over",
                                    "old-loader", "old-device", "missing-features"};
  return kNames[static_cast<int>(kind)];
}

struct VulkanDevice {
  /// Vulkan's numbers.
  enum class Type : std::uint8_t { other, integrated_gpu, discrete_gpu, virtual_gpu, cpu };

  std::string name;
  Type type = Type::other;
  VulkanVersion version;
  std::string driver_name;
  std::string driver_version;
  /// Equal for one GPU under two drivers.
  std::string uuid;
  /// What the driver claims, by Vulkan's names.
  std::map<std::string, bool> features;
  std::map<std::string, std::int64_t> limits;
  /// The name of its driver's manifest, if that is known.
  std::string driver;
  /// In creating a logical device.
  std::optional<ProbeFailure> failure;
  VulkanUse llama_cpp;
  VulkanUse webgpu;

  bool has(const std::string& feature) const { return features.contains(feature) && features.at(feature); }
  bool is_software() const { return type == Type::cpu; }
};

constexpr const char* name_of(VulkanDevice::Type type) {
  constexpr const char* kNames[] = {"other", "integrated GPU", "discrete GPU", "virtual GPU", "CPU"};
  return kNames[static_cast<int>(type)];
}

}  // namespace whydiff
