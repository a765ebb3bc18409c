#pragma once

#include <optional>
#include <vector>

#include "commands/doctor/failure.h"
#include "commands/doctor/profile.h"
#include "runtime/opencl_drivers.h"
#include "runtime/opencl_worker.h"

namespace whydiff {

struct DeviceProbe {
  OpenclDevice device;
  /// It added two vectors correctly.
  bool works = false;
  std::optional<ProbeFailure> failure;
  std::optional<Measurement> measurement;
  /// It is an embedded device without a compiler, so no kernel was run on it.
  bool takes_only_binaries = false;
  /// The measurement's, if it ran out of time, which is no fault.
  std::optional<ProbeFailure> lateness;
};

struct PlatformProbe {
  std::string name;
  std::optional<ProbeFailure> failure;
  std::vector<DeviceProbe> devices;
  OpenclPlatform platform;
};

/// What a driver does when it has a process to itself.
struct DriverProbe {
  OpenclDriver driver;
  /// Where the library was found; until it has loaded, the name that was asked for.
  std::string path;
  /// In loading it or listing its platforms.
  std::optional<ProbeFailure> failure;
  std::vector<PlatformProbe> platforms;
  /// What it printed, which may say why it has no device.
  Names log;
  /// As in OpenclLibrary.
  Names lacks;
  /// The loader does not list it.
  bool is_hidden = false;

  /// The first failure of any step.
  const ProbeFailure* first_failure() const;
  std::size_t device_count() const;
  bool has_working_device() const;
};

/// Takes every step with every device. A step that ends the worker does not keep the other devices from theirs.
DriverProbe probe_driver(const OpenclDriver& driver, double timeout);

/// The same steps, for the one platform that the loader lists at this position.
DriverProbe probe_through_loader(const OpenclDriver& driver, const OpenclLoader& loader, std::size_t position,
                                 double timeout);

/// Drivers that work alone, and fail in one process.
struct Conflict {
  /// In the order of loading. Without any one of them the failure goes away.
  std::vector<const DriverProbe*> drivers;
  /// The one whose call failed.
  const DriverProbe* victim = nullptr;
  ProbeFailure failure;
  /// It failed again when it was repeated.
  bool repeats = false;
  /// In the other order, every step succeeded.
  bool depends_on_order = false;
};

/// Loads the drivers into one process, in both orders, and repeats each step that succeeded alone.
std::vector<Conflict> find_conflicts(const std::vector<DriverProbe>& probes, double timeout);

}  // namespace whydiff
