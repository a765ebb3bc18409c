#include "commands/doctor/driver_findings.h"

#include <algorithm>
#include <filesystem>

#include "commands/doctor/loading.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

Vendor vendor_of(const DriverProbe& probe) {
  return vendor_named(std::filesystem::path(probe.path).filename().string());
}

/// The loader passes the line on as it is, so anything around the name becomes part of it.
std::optional<Finding> stray_characters(const DriverProbe& probe, double timeout) {
  const std::string& line = probe.driver.library;
  constexpr const char* kStray = " \t\r\n\"'\xef\xbb\xbf";
  const std::size_t first = line.find_first_not_of(kStray);
  if (probe.driver.icd.empty() || first == std::string::npos) return std::nullopt;
  const std::string name = line.substr(first, line.find_last_not_of(kStray, line.find('\n', first)) + 1 - first);
  const bool is_utf16 = line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff");
  if (name == line && !is_utf16) return std::nullopt;
  using Kind = StrayCharacters::Kind;
  StrayCharacters stray{probe.driver, *probe.failure, Kind::utf16};
  if (is_utf16) return doctor_finding(Cause::driver_unloadable, stray);
  stray.kind = line.find('\n') != std::string::npos ? Kind::more_lines
               : line.ends_with('\r')               ? Kind::carriage_return
               : line.starts_with("\xef\xbb\xbf")   ? Kind::byte_order_mark
                                                    : Kind::spaces_or_quotes;
  stray.library = name;
  OpenclWorker worker(timeout);
  stray.retry = attempt(ProbeStep::load, [&] { worker.load(name); });
  Finding finding = doctor_finding(Cause::driver_unloadable, stray);
  finding.confirmed = !stray.retry;
  return finding;
}

Finding load_finding(const DriverProbe& probe, double timeout) {
  const OpenclDriver& driver = probe.driver;
  UnloadableDriver unloadable{driver, *probe.failure};
  if (!driver.problem) {
    if (auto stray = stray_characters(probe, timeout)) return *stray;
    unloadable.problem = explain_load_failure(driver.library, probe.failure->message());
  }
  const bool is_missing =
      driver.problem ? driver.problem->kind == IcdProblem::Kind::dangling_link : unloadable.problem->is_absent();
  return doctor_finding(is_missing ? Cause::driver_missing : Cause::driver_unloadable, unloadable);
}

void add_failures(const DriverProbe& probe, double timeout, std::vector<Finding>& findings) {
  const auto add = [&](const std::optional<ProbeFailure>& failure, const std::optional<std::string>& device) {
    if (!failure) return;
    findings.push_back(
        doctor_finding(failure->cause, DriverFailure{probe.driver, probe.path, *failure, device}, failure->examples));
  };
  if (probe.failure && probe.failure->step == ProbeStep::load && !probe.failure->ended_worker()) {
    findings.push_back(load_finding(probe, timeout));
    return;
  }
  add(probe.failure, std::nullopt);
  for (const PlatformProbe& platform : probe.platforms) {
    add(platform.failure, std::nullopt);
    for (const DeviceProbe& each : platform.devices) add(each.failure, each.device.name);
  }
}

/// With an unknown vendor, whether any GPU is listed.
bool is_gpu_listed(const std::vector<DriverProbe>& probes, Vendor vendor) {
  for (const DriverProbe& probe : probes) {
    for (const PlatformProbe& platform : probe.platforms) {
      for (const DeviceProbe& each : platform.devices) {
        if (each.device.type == "GPU" && (vendor == Vendor::unknown || vendor_named(each.device.vendor) == vendor))
          return true;
      }
    }
  }
  return false;
}

Finding idle_finding(const DriverProbe& probe, const std::vector<DriverProbe>& probes, const Hardware& hardware) {
  IdleDriver idle{.driver = probe.driver,
                  .path = probe.path,
                  .step = probe.platforms.empty() ? ProbeStep::list_platforms : ProbeStep::list_devices,
                  .log = probe.log};
  if (const Vendor vendor = vendor_of(probe); !is_gpu_listed(probes, vendor))
    idle.gpu = unreachable_gpu(hardware, vendor);
  if (const ProbeFailure* failure = probe.first_failure()) idle.refusal = *failure;
  idle.lacks_rusticl_enable = std::ranges::count(probe.platforms, "rusticl", &PlatformProbe::name) > 0 &&
                              environment_variable("RUSTICL_ENABLE").empty();
  const bool is_harmless = !idle.gpu && std::ranges::any_of(probes, &DriverProbe::has_working_device);
  return doctor_finding(is_harmless ? Cause::idle_driver : Cause::no_device, idle);
}

Finding no_driver_finding(const OpenclRegistry& registry) {
  std::error_code unreadable;
  return doctor_finding(Cause::driver_missing, NoDriver{registry.place, registry.variable,
                                                        std::filesystem::exists(registry.place, unreadable)});
}

}  // namespace

bool is_idle(const DriverProbe& probe, const Hardware& hardware) {
  const ProbeFailure* failure = probe.first_failure();
  if (probe.device_count() > 0) return false;
  // When they cannot reach their hardware, some vendors' drivers return an arbitrary code in place of an empty list.
  const Vendor vendor = vendor_of(probe);
  const bool is_denied =
      vendor != Vendor::unknown && std::ranges::count(hardware.denied, vendor, &DeniedFile::vendor) > 0;
  return failure == nullptr || (failure->code && (hardware.lacks(vendor) || is_denied));
}

std::vector<Finding> judge_drivers(const OpenclRegistry& registry, const std::vector<DriverProbe>& probes,
                                   const Hardware& hardware, double timeout) {
  if (probes.empty()) return {no_driver_finding(registry)};
  std::vector<Finding> findings;
  for (const DriverProbe& probe : probes) {
    if (!is_idle(probe, hardware)) add_failures(probe, timeout, findings);
  }
  for (const DriverProbe& probe : probes) {
    if (is_idle(probe, hardware)) findings.push_back(idle_finding(probe, probes, hardware));
  }
  return findings;
}

Finding conflict_finding(const Conflict& conflict) {
  DriverConflict fact{conflict.victim->driver, conflict.victim->path, conflict.failure};
  for (const DriverProbe* probe : conflict.drivers) {
    fact.labels.push_back(probe->driver.label());
    fact.libraries.push_back(probe->path);
  }
  fact.is_version_clash = conflict.failure.message().find("version `") != std::string::npos;
  Finding finding = doctor_finding(Cause::driver_conflict, fact, conflict.failure.examples);
  finding.confirmed = conflict.repeats;
  return finding;
}

}  // namespace whydiff
