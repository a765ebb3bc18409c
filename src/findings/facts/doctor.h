#pragma once

#include <variant>

#include "core/fact.h"
#include "findings/doctor_results.h"

namespace whydiff {

/// PCI's numbers.
enum class Vendor : std::uint16_t { unknown = 0, amd = 0x1002, nvidia = 0x10de, intel = 0x8086 };

/// A GPU's device file that this user may not open.
struct DeniedFile {
  std::string path;
  Vendor vendor = Vendor::unknown;
  /// The group whose members may, or "" if none may.
  std::string group;
};

/// A GPU that is there, and that its driver does not list.
struct UnreachableGpu {
  Vendor vendor = Vendor::unknown;
  std::optional<DeniedFile> denied;
  /// Whether /dev has one for any GPU.
  bool has_device_files = false;
};

namespace doctor_facts {

// OpenCL's drivers. `path` is where the library was found.

struct NoDriver {
  /// The folder or file that was looked at, and the variable that chose it, if any.
  std::string place;
  std::string variable;
  bool exists = false;
};

/// Its .icd file names no library, or one that does not load.
struct UnloadableDriver {
  OpenclDriver driver;
  ProbeFailure failure;
  std::optional<LoadProblem> problem;
};

/// The loader takes whatever surrounds the name in an .icd file as part of it.
struct StrayCharacters {
  enum class Kind : std::uint8_t { utf16, carriage_return, byte_order_mark, spaces_or_quotes, more_lines };

  OpenclDriver driver;
  ProbeFailure failure;
  Kind kind = Kind::spaces_or_quotes;
  /// Without them, and how that fails to load, if it does. UTF-16 is not tried.
  std::string library;
  std::optional<ProbeFailure> retry;
};

struct DriverFailure {
  OpenclDriver driver;
  std::string path;
  ProbeFailure failure;
  /// The name, which may be empty, of the device whose step it was.
  std::optional<std::string> device;
};

/// It lists no device. The finding's cause says whether that does harm.
struct IdleDriver {
  OpenclDriver driver;
  std::string path;
  ProbeStep step = ProbeStep::list_devices;
  std::optional<UnreachableGpu> gpu;
  std::optional<ProbeFailure> refusal;
  Names log;
  bool lacks_rusticl_enable = false;
};

struct DriverConflict {
  /// The one whose call failed.
  OpenclDriver victim;
  std::string path;
  ProbeFailure failure;
  /// Of all that it takes, in the order of loading.
  Names labels;
  Names libraries;
  /// They need different releases of one library.
  bool is_version_clash = false;
};

// Devices, which are counted as in DoctorResults::devices.

struct DuplicateDevice {
  std::string name;
  std::string type;
  std::vector<std::int64_t> entries;
  /// The driver of each entry or, where only that is known, its platform.
  Names listed_by;
  bool knows_drivers = false;
  Names libraries;
  bool is_one_driver = false;
  bool is_certain = false;
};

struct EmulatedDevice {
  std::int64_t entry = 0;
  std::string name;
  std::string platform;
  std::string library;
};

/// An embedded device without a compiler.
struct BinariesOnly {
  std::int64_t entry = 0;
};

struct LateMeasurement {
  std::int64_t entry = 0;
  std::string message;
};

// The layers above the drivers.

struct LayerFailure {
  Layer layer = Layer::opencl;
  /// A device, engine or provider, if only that failed.
  std::string part;
  std::string library;
  ProbeFailure failure;
};

struct UnloadableLayer {
  Layer layer = Layer::opencl;
  std::string library;
  ProbeFailure failure;
};

struct IdleLevelZeroDriver {
  std::string library;
  UnreachableGpu gpu;
};

/// A variable that chooses SYCL's devices.
struct SyclFilter {
  std::string variable;
  std::string value;
};

/// A layer printed this code.
struct PrintedCode {
  KnownCode code;
};

struct BrokenBelow {
  Layer layer = Layer::opencl;
};

struct DriversLeftOut {
  Names labels;
};

struct ForbiddenGpu {
  std::string device_file;
};

struct AllWorks {};

// Remarks on a layer or on one of its parts.

struct RegisteredDrivers {
  std::int64_t count = 0;
  std::string place;
};

struct ListedPlatforms {
  std::int64_t count = 0;
};

struct ListedDrivers {
  std::int64_t count = 0;
};

struct PartFailure {
  ProbeFailure failure;
  /// There is no such device, so the failure is due.
  bool is_absent = false;
};

/// Why it does nothing here, which is no fault.
struct Unused {
  enum class Reason : std::uint8_t {
    no_loader,
    no_driver,
    driver_finds_nothing,
    no_gpu,
    no_tensorrt,
    remote,
    too_old_for_plugins,
    no_plugin_device,
    no_hardware_adapter,
    ran_in_software,
    left_to_cpu
  };

  Reason reason = Reason::no_gpu;
};

// What will make results differ.

/// Some devices and perhaps the host.
struct Processors {
  std::vector<std::int64_t> devices;
  bool host = false;
};

struct UnequalTrait {
  FloatTrait trait = FloatTrait::contraction;
  Processors with;
  Processors without;
};

struct UnequalFunctions {
  Names functions;
  /// For each, the share of the arguments for which not all processors give the same result.
  std::vector<double> shares;
};

struct InaccurateFunctions {
  Names functions;
  Processors where;
  /// Their native forms are far beyond OpenCL's limit, as opposed to the ordinary ones being beyond it.
  bool native = false;
};

struct HostMayFuse {};

// A pasted clinfo.

struct PastedFailure {
  std::string platform;
  /// In clinfo's words.
  std::string call;
  int code = 0;
};

struct NoPlatform {};
struct NoPastedDevice {};

struct UnavailableDevice {
  std::string name;
};

struct EmptyPlatform {
  std::string name;
};

struct NothingWasRun {};
struct SeveralRuns {};

struct ProcessorCount {
  std::int64_t entries = 0;
  std::int64_t processors = 0;
};

struct CutOff {};

struct Suspicion {
  enum class Of : std::uint8_t { driver_ended_clinfo, two_copies, emulator_first, level_zero };

  Of of = Of::two_copies;
};

// An error code.

struct CodeLookedUp {};

struct LostMinusSign {
  /// As it was typed, and the name of its negative.
  std::string number;
  std::string name;
};

}  // namespace doctor_facts

using DoctorFact = std::variant<
    doctor_facts::NoDriver, doctor_facts::UnloadableDriver, doctor_facts::StrayCharacters, doctor_facts::DriverFailure,
    doctor_facts::IdleDriver, doctor_facts::DriverConflict, doctor_facts::DuplicateDevice, doctor_facts::EmulatedDevice,
    doctor_facts::BinariesOnly, doctor_facts::LateMeasurement, doctor_facts::LayerFailure,
    doctor_facts::UnloadableLayer, doctor_facts::IdleLevelZeroDriver, doctor_facts::SyclFilter,
    doctor_facts::PrintedCode, doctor_facts::BrokenBelow, doctor_facts::DriversLeftOut, doctor_facts::ForbiddenGpu,
    doctor_facts::AllWorks, doctor_facts::RegisteredDrivers, doctor_facts::ListedPlatforms, doctor_facts::ListedDrivers,
    doctor_facts::PartFailure, doctor_facts::Unused, doctor_facts::UnequalTrait, doctor_facts::UnequalFunctions,
    doctor_facts::InaccurateFunctions, doctor_facts::HostMayFuse, doctor_facts::PastedFailure, doctor_facts::NoPlatform,
    doctor_facts::NoPastedDevice, doctor_facts::UnavailableDevice, doctor_facts::EmptyPlatform,
    doctor_facts::NothingWasRun, doctor_facts::SeveralRuns, doctor_facts::ProcessorCount, doctor_facts::CutOff,
    doctor_facts::Suspicion, doctor_facts::CodeLookedUp, doctor_facts::LostMinusSign>;

}  // namespace whydiff
