#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/text.h"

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

struct FloatTrait {
  const char* key;
  const char* title;
  std::optional<bool> FloatProfile::*member;
};

constexpr FloatTrait kFloatTraits[] = {
    {"contraction", "a * b + c is contracted", &FloatProfile::contraction},
    {"fused_mad", "mad() is fused", &FloatProfile::fused_mad},
    {"fma", "has a fused multiply-add", &FloatProfile::fma},
    {"denormals", "keeps denormals", &FloatProfile::denormals},
    {"excess_precision", "has excess precision", &FloatProfile::excess_precision},
    {"f16", "computes in f16", &FloatProfile::f16},
    {"f64", "computes in f64", &FloatProfile::f64},
};

enum class Health : std::uint8_t {
  works,
  broken,
  /// Installed, with nothing to run on.
  idle,
  not_installed,
  untested,
};

constexpr const char* name_of(Health health) {
  constexpr const char* kNames[] = {"works", "broken", "idle", "not-installed", "untested"};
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
  std::string failed_step;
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
  std::string failed_step;
  /// It fails beside some other driver.
  bool has_conflict = false;
};

/// A device, engine or provider of a layer.
struct LayerPart {
  std::string name;
  Health health = Health::untested;
  std::string remark;
};

struct DoctorLayer {
  std::string name;
  Health health = Health::not_installed;
  std::string library;
  std::string version;
  std::string remark;
  std::vector<LayerPart> parts;
};

/// One meaning of an error code.
struct CodeExplanation {
  std::string api;
  std::string name;
  /// Nothing if the number differs between implementations.
  std::optional<std::int64_t> code;
  std::string certain;
  std::string suspected;
  std::string remedy;
};

struct DoctorResults {
  enum class Source : std::uint8_t { machine, clinfo, code };

  Source source = Source::machine;
  std::vector<DoctorDriver> drivers;
  std::vector<DoctorDevice> devices;
  std::string host_name;
  std::optional<FloatProfile> host;
  /// What will make the results of the devices and the host differ, a sentence each.
  Names differences;
  /// Lowest first.
  std::vector<DoctorLayer> layers;
  std::string lowest_broken_layer;
  /// Of a pasted clinfo: what it proves, and what it only suggests.
  Names certain;
  Names suspected;
  std::vector<CodeExplanation> explanations;
};

}  // namespace whydiff
