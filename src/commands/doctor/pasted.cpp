#include <algorithm>
#include <iostream>
#include <set>

#include "commands/doctor/clinfo.h"
#include "commands/doctor/devices.h"
#include "commands/doctor/doctor.h"
#include "commands/doctor/driver_findings.h"
#include "platform/encoding.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

std::string read_paste(const std::string& path) {
  std::string text;
  if (path == "-") {
    text.resize(kMaxClinfoBytes + 1);
    text.resize(std::cin.read(text.data(), text.size()).gcount());
  } else {
    const File file = File::open(path);
    text.resize(std::min(file.size(), kMaxClinfoBytes + 1));
    file.read(0, text.data(), text.size());
  }
  if (text.size() > kMaxClinfoBytes) {
    throw Error("{} is over {} MiB, which no clinfo prints. Give only clinfo's output.", path, kMaxClinfoBytes >> 20);
  }
  std::string storage;
  text = std::string(decode_text(text, path, storage));
  // Web pages indent with no-break spaces.
  for (std::size_t at = 0; (at = text.find("\u00a0", at)) != std::string::npos;) text[at] = text[at + 1] = ' ';
  return text;
}

/// Healthy drivers refuse many of clinfo's questions, so only the steps that every program takes count.
bool is_vital(const PastedError& error) {
  if (error.code == kDeviceNotFound || error.code == kPlatformNotFound) return false;
  const Names steps{"number of devices", "number of platforms", "device IDs",    "platform IDs",   "create context",
                    "create program",    "create kernel",       "build program", "clGetDeviceIDs", "clGetPlatformIDs",
                    "clCreateContext",   "clBuildProgram",      "clCreateKernel"};
  return std::ranges::any_of(steps, [&](const std::string& step) { return error.call.starts_with(step); });
}

Clinfo parse(const std::string& path) {
  const std::string text = read_paste(path);
  const bool is_json = text.find("\"platforms\"") != std::string::npos;
  Clinfo clinfo = is_json ? read_clinfo_json(text, path) : read_clinfo_text(text);
  if (clinfo.devices.size() > kMaxPastedDevices || clinfo.platforms.size() > kMaxPastedDevices) {
    throw Error("{} lists over {} devices or platforms. Give the output of one machine.", path,
                with_commas(kMaxPastedDevices));
  }
  if (!clinfo.platform_count && std::ranges::count(clinfo.errors, kPlatformNotFound, &PastedError::code) > 0)
    clinfo.platform_count = 0;
  if (!clinfo.platform_count && clinfo.platforms.empty() && std::ranges::none_of(clinfo.errors, is_vital)) {
    throw Error(
        "{} holds no clinfo output: it has no \"Number of platforms\" or \"Number of devices\". If clinfo printed "
        "nothing, a driver may have crashed or exited. Run `whydiff doctor` on that machine.",
        path);
  }
  return clinfo;
}

void add_errors(const Clinfo& clinfo, std::vector<Finding>& findings) {
  std::set<std::string> platforms;
  for (const PastedError& error : clinfo.errors) {
    if (!is_vital(error) || !platforms.insert(error.platform).second) continue;
    findings.push_back(doctor_finding(Cause::driver_error, PastedFailure{error.platform, error.call, error.code}));
  }
}

bool is_complete(const Clinfo& clinfo) {
  std::uint64_t announced = 0;
  for (const PastedPlatform& platform : clinfo.platforms) {
    if (!platform.device_count) return false;
    announced += *platform.device_count;
  }
  return clinfo.platform_count.value_or(0) <= std::ssize(clinfo.platforms) && announced <= clinfo.devices.size();
}

void add_absences(const Clinfo& clinfo, std::vector<Finding>& findings) {
  if (clinfo.platform_count == 0) {
    findings.push_back(doctor_finding(Cause::driver_missing, NoPlatform{}));
  } else if (clinfo.devices.empty() && is_complete(clinfo) && !clinfo.platforms.empty()) {
    findings.push_back(doctor_finding(Cause::no_device, NoPastedDevice{}));
  }
  for (const DoctorDevice& device : clinfo.devices) {
    if (device.health == Health::broken)
      findings.push_back(doctor_finding(Cause::no_device, UnavailableDevice{device.name}));
  }
}

void add_idle_platforms(const Clinfo& clinfo, std::vector<Finding>& findings) {
  for (const PastedPlatform& platform : clinfo.platforms) {
    if (clinfo.devices.empty() || platform.device_count != 0) continue;
    findings.push_back(doctor_finding(Cause::idle_driver, EmptyPlatform{platform.name}));
  }
}

void weigh(const Clinfo& clinfo, DoctorResults& results) {
  const std::vector<DoctorDevice>& devices = results.devices;
  const auto any = [&](auto test) { return std::ranges::any_of(devices, test); };
  if (!devices.empty() && !any([](const DoctorDevice& device) { return device.type.empty(); })) {
    results.certain.emplace_back(DoctorFact{ProcessorCount{std::ssize(devices), count_processors(devices)}});
  }
  const auto suspect = [&](Suspicion::Of of) { results.suspected.emplace_back(DoctorFact{Suspicion{of}}); };
  if (!is_complete(clinfo)) {
    results.certain.emplace_back(DoctorFact{CutOff{}});
    suspect(Suspicion::Of::driver_ended_clinfo);
  }
  if (any([](const DoctorDevice& device) { return device.duplicate_of.has_value(); }))
    suspect(Suspicion::Of::two_copies);
  if (!devices.empty() && devices[0].is_emulator) suspect(Suspicion::Of::emulator_first);
  if (any([](const DoctorDevice& device) {
        return device.type == "GPU" && vendor_named(device.vendor) == Vendor::intel;
      })) {
    suspect(Suspicion::Of::level_zero);
  }
  std::vector<Measurement> claims;
  claims.reserve(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) claims.push_back({devices[i].advertised, {}, i});
  results.differences = differences_between(claims);
}

}  // namespace

Report examine_clinfo(const std::string& path) {
  const Clinfo clinfo = parse(path);
  const auto results = std::make_shared<DoctorResults>(DoctorResults{DoctorResults::Source::clinfo});
  results->devices = clinfo.devices;
  Report report{"doctor"};
  add_errors(clinfo, report.findings);
  add_absences(clinfo, report.findings);
  const bool fails = !report.findings.empty();
  if (fails) results->lowest_broken_layer = Layer::opencl;
  for (const Finding& finding : find_phantom_devices(results->devices)) report.findings.push_back(finding);
  add_idle_platforms(clinfo, report.findings);
  if (!fails) report.findings.push_back(doctor_finding(Cause::unmeasured, NothingWasRun{}));
  weigh(clinfo, *results);
  if (clinfo.has_more_runs) report.notes.emplace_back(DoctorFact{SeveralRuns{}});
  report.doctor = results;
  return report;
}

}  // namespace whydiff
