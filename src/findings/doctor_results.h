#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fact.h"
#include "findings/probe_failure.h"
#include "findings/vulkan_device.h"

namespace whydiff {

/// The largest error that was seen in one float function, in units in the last place.
struct FunctionAccuracy {
  std::string name;
  double ulps = 0;
  /// What OpenCL allows this device. The host has no limit, and neither have the native forms.
  std::optional<double> limit;
  std::optional<double> native_ulps;

  /// A NaN is not within any limit.
  bool exceeds_limit() const { return limit && !(ulps <= *limit); }
};

/// How something computes in float. What is not known is left empty.
struct FloatProfile {
  /// a * b + c is rounded once.
  std::optional<bool> contraction;
  /// Likewise OpenCL's mad(a, b, c).
  std::optional<bool> fused_mad;
  /// There is a fused multiply-add for a compiler to use.
  std::optional<bool> fma;
  std::optional<bool> denormals;
  /// Intermediate results are kept wider than float.
  std::optional<bool> excess_precision;
  std::optional<bool> f16;
  std::optional<bool> f64;
  std::vector<FunctionAccuracy> functions;
};

enum class FloatTrait : std::uint8_t { contraction, fused_mad, fma, denormals, excess_precision, f16, f64 };

/// Nothing if it is not known.
inline std::optional<bool> trait_of(const FloatProfile& profile, FloatTrait trait) {
  constexpr std::optional<bool> FloatProfile::*kMembers[] = {
      &FloatProfile::contraction,      &FloatProfile::fused_mad, &FloatProfile::fma, &FloatProfile::denormals,
      &FloatProfile::excess_precision, &FloatProfile::f16,       &FloatProfile::f64};
  return profile.*kMembers[static_cast<int>(trait)];
}

/// Lowest first.
enum class Layer : std::uint8_t { opencl, icd_loader, level_zero, sycl, onednn, openvino, vulkan, onnxruntime };

constexpr const char* name_of(Layer layer) {
  constexpr const char* kNames[] = {"OpenCL", "ICD loader", "Level Zero", "SYCL",
                                    "oneDNN", "OpenVINO",   "Vulkan",     "ONNX Runtime"};
  return kNames[static_cast<int>(layer)];
}

enum class Health : std::uint8_t {
  works,
  broken,
  /// Installed, with nothing to run on.
  idle,
  not_installed,
  untested,
  /// A driver that has a device, which the loader does not show to programs.
  hidden,
};

constexpr const char* name_of(Health health) {
  constexpr const char* kNames[] = {"works", "broken", "idle", "not-installed", "untested", "hidden"};
  return kNames[static_cast<int>(health)];
}

/// One entry of OpenCL's list of devices.
struct DoctorDevice {
  std::string name;
  std::string vendor;
  /// "CPU", "GPU", "accelerator" or "other".
  std::string type;
  std::string platform;
  /// Counts the platforms of all drivers, since two may have one name.
  std::int64_t platform_index = 0;
  /// The name of its driver's .icd file, and the library's path.
  std::string driver;
  std::string library;
  std::string version;
  std::string driver_version;
  /// On the PCI bus.
  std::string address;
  std::int64_t compute_units = 0;
  Health health = Health::untested;
  std::optional<ProbeStep> failed_step;
  bool is_emulator = false;
  /// The position of an earlier entry for the same processor.
  std::optional<std::int64_t> duplicate_of;
  /// What the driver says of it, which may not be so.
  FloatProfile advertised;
  std::optional<FloatProfile> measured;
};

struct DoctorDriver {
  std::string label;
  std::string icd;
  std::string library;
  Names platforms;
  /// In a process of its own.
  Health health = Health::untested;
  std::optional<ProbeStep> failed_step;
  /// It fails beside some other driver.
  bool has_conflict = false;
};

/// A device, engine or provider of a layer.
struct LayerPart {
  std::string name;
  Health health = Health::untested;
  Fact remark;
};

struct DoctorLayer {
  Layer kind = Layer::opencl;
  Health health = Health::not_installed;
  std::string library;
  std::string version;
  Fact remark;
  std::vector<LayerPart> parts;
};

/// One meaning of an error code.
struct KnownCode {
  std::string api;
  std::string name;
  /// Nothing if the number differs between implementations.
  std::optional<std::int64_t> code;
};

struct DoctorResults {
  enum class Source : std::uint8_t { machine, clinfo, code };

  Source source = Source::machine;
  std::vector<DoctorDriver> drivers;
  std::vector<DoctorDevice> devices;
  /// A Vulkan driver's `icd` is its manifest.
  std::vector<DoctorDriver> vulkan_drivers;
  /// In the loader's order.
  std::vector<VulkanDevice> vulkan_devices;
  std::string host_name;
  std::optional<FloatProfile> host;
  /// What will make the results of the devices and the host differ.
  Facts differences;
  /// Lowest first.
  std::vector<DoctorLayer> layers;
  std::optional<Layer> lowest_broken_layer;
  /// Of a pasted clinfo: what it proves, and what it only suggests.
  Facts certain;
  Facts suspected;
  std::vector<KnownCode> codes;
};

}  // namespace whydiff
