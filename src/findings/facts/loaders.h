#pragma once

#include <map>
#include <variant>

#include "findings/facts/doctor.h"

/// What `doctor` learns from the loaders of OpenCL and Vulkan.
namespace whydiff {

/// Variables with which the loader was seen to list what it had hidden. Empty if none were found.
using TriedRemedy = std::map<std::string, std::string>;

/// Why an OpenCL loader drops a driver that it finds.
struct DriverDefect {
  enum class Kind : std::uint8_t { unresolved_symbol, missing_function, no_icd_extension, no_suffix, unknown };

  Kind kind = Kind::unknown;
  /// dlerror's message, the function's name, or a line of the loader's trace.
  std::string detail;
};

/// Why a Vulkan manifest names no library.
enum class ManifestProblem : std::uint8_t {
  absent,
  unreadable,
  not_json,
  no_format_version,
  no_library,
  no_api_version
};

struct VulkanManifest {
  std::string path;
  /// The one that names it, if any.
  std::string variable;
  std::string library;
  std::optional<ManifestProblem> problem;
};

namespace doctor_facts {

// OpenCL. The finding's cause says whether other devices are left.

struct HiddenDriver {
  OpenclDriver driver;
  std::string path;
  Names devices;
  OpenclLoader loader;
  /// Where the loader looked.
  std::string place;
  std::variant<OverlookedDriver, DriverDefect> reason;
  TriedRemedy remedy;
};

/// They fail if they are loaded in this order, which is not the loader's.
struct LatentConflict {
  Names labels;
};

struct NoOpenclLoader {};

/// What programs outside the active conda environment get.
struct OtherLoader {
  std::string path;
  std::int64_t devices = 0;
};

// Vulkan.

struct BrokenManifest {
  VulkanManifest manifest;
};

/// A failure to load has a LoadProblem for its symptom.
struct VulkanDriverFailure {
  VulkanManifest manifest;
  ProbeFailure failure;
  std::optional<std::string> device;
  /// It takes the loader down, and with these the other drivers were listed.
  TriedRemedy remedy;
};

/// The loader fails until its implicit layers are turned off.
struct BrokenVulkanLayer {
  ProbeFailure failure;
  TriedRemedy remedy;
};

struct HiddenVulkanDriver {
  VulkanManifest manifest;
  std::string loader;
  Names devices;
  TriedRemedy remedy;
};

struct NoVulkanGpu {
  /// The devices that there are.
  Names software;
  /// The machine has a GPU on its bus.
  bool has_gpu = false;
  /// The one that chose the drivers, if any.
  std::string variable;
};

/// Vulkan has drivers, and none lists a GPU that this user may not open.
struct ForbiddenVulkanGpu {
  UnreachableGpu gpu;
};

}  // namespace doctor_facts

using LoaderFact =
    std::variant<doctor_facts::HiddenDriver, doctor_facts::LatentConflict, doctor_facts::NoOpenclLoader,
                 doctor_facts::OtherLoader, doctor_facts::BrokenManifest, doctor_facts::VulkanDriverFailure,
                 doctor_facts::BrokenVulkanLayer, doctor_facts::HiddenVulkanDriver, doctor_facts::NoVulkanGpu,
                 doctor_facts::ForbiddenVulkanGpu>;

}  // namespace whydiff
