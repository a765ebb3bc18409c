#include "commands/doctor/driver_findings.h"

#include <algorithm>
#include <filesystem>

#include "commands/doctor/loading.h"

namespace whydiff {
namespace {

Vendor vendor_of(const DriverProbe& probe) { return vendor_named(std::filesystem::path(probe.path).filename()); }

/// How to take it off the loader's list.
std::string removal_of(const OpenclDriver& driver) {
  return driver.icd.empty() ? fmt::format("take {} out of OCL_ICD_VENDORS or OCL_ICD_FILENAMES", driver.library)
                            : fmt::format("move {} out of its folder", driver.icd);
}

Finding signed_by(Finding finding, const DriverProbe& probe) {
  const auto add = [&](const std::string& key, const std::string& value) {
    if (!value.empty() && std::ranges::count(finding.evidence, key, &EvidenceItem::key) == 0)
      finding.evidence.push_back({key, value});
  };
  add("layer", kOpenclLayer);
  add("driver", probe.driver.label());
  add("icd", probe.driver.icd);
  add("library", probe.path);
  return finding;
}

/// The loader passes the line on as it is, so anything around the name becomes part of it.
std::optional<Finding> stray_characters(const DriverProbe& probe, double timeout) {
  const std::string& line = probe.driver.library;
  constexpr const char* kStray = " \t\r\"'\xef\xbb\xbf";
  const std::size_t first = line.find_first_not_of(kStray);
  if (probe.driver.icd.empty() || first == std::string::npos) return std::nullopt;
  const std::string name = line.substr(first, line.find_last_not_of(kStray) + 1 - first);
  const bool is_utf16 = line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff");
  if (name == line && !is_utf16) return std::nullopt;
  Finding finding{Cause::driver_unloadable};
  finding.summary = fmt::format(
      "{} cannot be loaded: the file {}, which the loader takes as part of the library's name.", probe.driver.label(),
      is_utf16                           ? "is UTF-16 and has a byte order mark"
      : line.ends_with('\r')             ? "has a Windows line ending (CRLF), with a carriage return"
      : line.starts_with("\xef\xbb\xbf") ? "starts with a byte order mark"
                                         : "has spaces or quotes around the name");
  finding.advice = fmt::format("Save {} as plain text with Unix line endings, and nothing but the library's path.",
                               probe.driver.icd);
  finding.evidence = {{"step", probe.failure->step}, {"error", probe.failure->message}};
  if (is_utf16) return finding;
  finding.evidence.push_back({"library", name});
  OpenclWorker worker(timeout);
  const auto failure = attempt("load", [&] { worker.load(name); });
  finding.confirmed = !failure;
  finding.details.push_back(failure ? fmt::format("Without that, {} still fails: {}.", name, failure->message)
                                    : fmt::format("Confirmed: without that, {} loads.", name));
  return finding;
}

Finding load_finding(const DriverProbe& probe, double timeout) {
  const OpenclDriver& driver = probe.driver;
  Finding finding{Cause::driver_unloadable};
  finding.evidence = {{"step", probe.failure->step}, {"error", probe.failure->message}};
  if (!driver.problem.empty()) {
    if (std::error_code unreadable; !std::filesystem::exists(driver.icd, unreadable))
      finding.cause = Cause::driver_missing;
    finding.summary = fmt::format("{} names no library: it {}.", driver.icd, driver.problem);
    finding.advice = fmt::format("Make it a readable file that holds the library's path, or {}.", removal_of(driver));
    return finding;
  }
  if (auto stray = stray_characters(probe, timeout)) return *stray;
  const LoadProblem problem = explain_load_failure(driver.library, probe.failure->message);
  const std::string& path = problem.path.empty() ? driver.library : problem.path;
  if (problem.is_absent) finding.cause = Cause::driver_missing;
  finding.summary =
      as_sentence(fmt::format("{} fails at the step \"load\": {} {}", driver.label(), path, problem.reason));
  finding.details.emplace_back("The loader skips it without a word, so clinfo does not show it.");
  finding.evidence.push_back({"library", path});
  finding.evidence.insert(finding.evidence.end(), problem.evidence.begin(), problem.evidence.end());
  finding.advice = fmt::format("{} If you don't need this driver, {}.", problem.remedy, removal_of(driver));
  return finding;
}

std::string remedy_for(const Failure& failure) {
  if (failure.cause == Cause::hang)
    return "If the machine is only busy, raise --timeout. Else check the kernel's log (dmesg).";
  if (failure.step == "build" && !failure.ended_worker()) {
    return "The kernel is valid, so check the driver's compiler packages, and that its cache folder can be written.";
  }
  const auto codes = opencl_error_codes();
  const auto known = std::ranges::find(codes, failure.code.value_or(0), &ErrorCode::number);
  // The table's other remedies are for mistakes in a program, and the probe makes none.
  const bool is_about_machine = known != codes.end() && !known->remedy.empty() &&
                                (known->name == "CL_OUT_OF_HOST_MEMORY" || known->name.ends_with("_NOT_AVAILABLE"));
  return is_about_machine ? std::string(known->remedy) : "Update this driver, or report this to its makers.";
}

Finding step_finding(const DriverProbe& probe, const Failure& failure, const std::string& device) {
  const std::string label = probe.driver.label();
  Finding finding =
      finding_for(failure, kOpenclLayer, device.empty() ? label : fmt::format("{} ({})", device, label), probe.path);
  if (!device.empty()) finding.evidence.push_back({"device", device});
  if (device.empty() && failure.ended_worker()) {
    finding.details.emplace_back(
        "The loader asks every driver, so this strikes every OpenCL program, clinfo included.");
  } else if (failure.step == "list devices") {
    finding.details.emplace_back("A program that stops at this error, as clinfo does, never sees the other drivers.");
  }
  finding.advice = fmt::format("{} To work without it, {}.", remedy_for(failure), removal_of(probe.driver));
  return finding;
}

void add_failures(const DriverProbe& probe, double timeout, std::vector<Finding>& findings) {
  const auto add = [&](const std::optional<Failure>& failure, const std::string& device) {
    if (failure) findings.push_back(signed_by(step_finding(probe, *failure, device), probe));
  };
  if (probe.failure && probe.failure->step == "load" && !probe.failure->ended_worker()) {
    findings.push_back(signed_by(load_finding(probe, timeout), probe));
    return;
  }
  add(probe.failure, "");
  for (const PlatformProbe& platform : probe.platforms) {
    add(platform.failure, "");
    for (const DeviceProbe& each : platform.devices)
      add(each.failure, each.device.name.empty() ? "A device" : each.device.name);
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
  const std::string label = probe.driver.label();
  const Vendor vendor = vendor_of(probe);
  Finding finding{Cause::idle_driver};
  if (auto blocked = is_gpu_listed(probes, vendor) ? std::nullopt : unreachable_gpu(hardware, vendor, label)) {
    finding = *blocked;
  } else if (std::ranges::any_of(probes, &DriverProbe::has_working_device)) {
    finding.summary = fmt::format("{} loads, and finds no hardware of its own. That does no harm.", label);
    finding.advice = "Nothing, unless you expected a device from it.";
  } else {
    finding.cause = Cause::no_device;
    finding.summary = fmt::format("{} loads but lists no device, and no other driver has one that works.", label);
    finding.advice = "Install the driver for your GPU or, for the CPU, PoCL (pocl-opencl-icd).";
  }
  if (finding.cause == Cause::no_device) finding.details.push_back("Library: " + probe.path);
  if (const Failure* failure = probe.first_failure()) finding.details.push_back(as_sentence(failure->message));
  for (const std::string& line : probe.log) finding.details.push_back("It printed: " + line);
  if (std::ranges::count(probe.platforms, "rusticl", &PlatformProbe::name) > 0 &&
      environment_variable("RUSTICL_ENABLE").empty()) {
    finding.advice += " rusticl lists only what RUSTICL_ENABLE names, such as llvmpipe, iris or radeonsi.";
  }
  finding.evidence.push_back({"step", std::string(probe.platforms.empty() ? "list platforms" : "list devices")});
  return signed_by(finding, probe);
}

Finding no_driver_finding(const OpenclRegistry& registry) {
  std::error_code unreadable;
  const bool exists = std::filesystem::exists(registry.place, unreadable);
  Finding finding{Cause::driver_missing};
  finding.summary = fmt::format("No OpenCL driver is registered: {}{} {}.", registry.place,
                                registry.variable.empty() ? "" : fmt::format(", which {} names,", registry.variable),
                                exists ? "has no readable .icd file" : "does not exist");
  finding.evidence = {{"layer", std::string(kOpenclLayer)}, {"place", registry.place}};
  finding.advice = "Install the OpenCL driver for your GPU or, for the CPU, PoCL (pocl-opencl-icd).";
  if (!registry.variable.empty()) finding.advice = fmt::format("Correct or unset {}.", registry.variable);
  return finding;
}

}  // namespace

bool is_idle(const DriverProbe& probe, const Hardware& hardware) {
  const Failure* failure = probe.first_failure();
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
  Names labels;
  Names libraries;
  for (const DriverProbe* probe : conflict.drivers) {
    labels.push_back(probe->driver.label());
    libraries.push_back(probe->path);
  }
  Finding finding = finding_for(conflict.failure, kOpenclLayer, conflict.victim->driver.label(), "");
  finding.details.insert(finding.details.begin(),
                         {"Loaded in that order, " + finding.summary, "Libraries: " + joined(libraries, ", ")});
  finding.cause = Cause::driver_conflict;
  finding.summary = fmt::format("{} each work alone, but not in one process, which is where the loader puts them.",
                                joined(labels, " and "));
  finding.confirmed = conflict.repeats;
  if (!conflict.repeats)
    finding.details.emplace_back("It did not happen again, so one driver may fail only now and then.");
  finding.evidence.push_back({"drivers", labels});
  finding.evidence.push_back({"libraries", libraries});
  finding.evidence.push_back({"symptom", std::string(name_of(conflict.failure.cause))});
  finding.advice = "Keep one of them, or give each program only one: set OCL_ICD_VENDORS to its .icd file.";
  if (conflict.failure.message.find("version `") != std::string::npos) {
    finding.details.emplace_back(
        "They need different releases of one library, and a process gets the first that is loaded.");
    finding.advice += " Or put the newer release in LD_PRELOAD.";
  }
  return signed_by(finding, *conflict.victim);
}

}  // namespace whydiff
