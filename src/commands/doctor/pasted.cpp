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

constexpr const char* kRunThere = "Run `whydiff doctor` on that machine.";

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
        "nothing, a driver may have crashed or exited. {}",
        path, kRunThere);
  }
  return clinfo;
}

Finding pasted_finding(Cause cause, const std::string& summary, const std::string& advice) {
  return {.cause = cause, .summary = summary, .evidence = {{"layer", std::string(kOpenclLayer)}}, .advice = advice};
}

void add_errors(const Clinfo& clinfo, std::vector<Finding>& findings) {
  std::set<std::string> platforms;
  for (const PastedError& error : clinfo.errors) {
    if (!is_vital(error) || !platforms.insert(error.platform).second) continue;
    Finding finding = pasted_finding(
        Cause::driver_error,
        fmt::format("clinfo's step \"{}\"{} returned {}.", error.call,
                    error.platform.empty() ? "" : " on " + error.platform, opencl_error_text(error.code)),
        fmt::format("{} `whydiff doctor --explain {}` says more of the code.", kRunThere, error.code));
    finding.evidence.insert(finding.evidence.end(),
                            {{"step", error.call}, {"code", std::int64_t{error.code}}, {"platform", error.platform}});
    findings.push_back(finding);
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
    findings.push_back(pasted_finding(
        Cause::driver_missing,
        "clinfo found no OpenCL platform: no driver is registered, or none loads and finds its hardware.",
        fmt::format("{} It tells these apart.", kRunThere)));
  } else if (clinfo.devices.empty() && is_complete(clinfo) && !clinfo.platforms.empty()) {
    findings.push_back(pasted_finding(
        Cause::no_device, "No platform lists a device.",
        fmt::format(
            "Check that the user is in the group that owns /dev/dri/renderD*, and that the driver suits the GPU. {}",
            kRunThere)));
  }
  for (const DoctorDevice& device : clinfo.devices) {
    if (device.health != Health::broken) continue;
    findings.push_back(
        pasted_finding(Cause::no_device, fmt::format("{} says that it is not available.", device.name), kRunThere));
  }
}

void add_idle_platforms(const Clinfo& clinfo, std::vector<Finding>& findings) {
  for (const PastedPlatform& platform : clinfo.platforms) {
    if (clinfo.devices.empty() || platform.device_count != 0) continue;
    findings.push_back(pasted_finding(Cause::idle_driver,
                                      fmt::format("The platform {} lists no device.", platform.name),
                                      "Nothing, unless you expected a device from it."));
    findings.back().evidence.push_back({"platform", platform.name});
  }
}

void weigh(const Clinfo& clinfo, DoctorResults& results) {
  const std::vector<DoctorDevice>& devices = results.devices;
  const auto any = [&](auto test) { return std::ranges::any_of(devices, test); };
  if (!devices.empty() && !any([](const DoctorDevice& device) { return device.type.empty(); })) {
    results.certain.push_back(fmt::format(
        "It shows {} on {}.", devices.size() == 1 ? "1 device entry" : fmt::format("{} device entries", devices.size()),
        counted(count_processors(devices), "physical processor")));
  }
  if (!is_complete(clinfo)) {
    results.certain.emplace_back("The output ends before it has listed everything that it announces.");
    results.suspected.emplace_back("If the paste is whole, a driver ended clinfo there, and hides those after it.");
  }
  if (any([](const DoctorDevice& device) { return device.duplicate_of.has_value(); })) {
    results.suspected.emplace_back(
        "Two copies of a runtime in one process can break each other. Nothing here proves that these do.");
  }
  if (!devices.empty() && devices[0].is_emulator) {
    results.suspected.emplace_back("The emulator comes first, so a program that takes the first device gets it.");
  }
  if (any([](const DoctorDevice& device) {
        return device.type == "GPU" && vendor_named(device.vendor) == Vendor::intel;
      })) {
    results.suspected.emplace_back(
        "SYCL and oneDNN reach an Intel GPU through Level Zero, which clinfo does not show. It is the first suspect "
        "for error -999.");
  }
  std::vector<Measurement> claims;
  claims.reserve(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) claims.push_back({fmt::format("#{}", i), devices[i].advertised});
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
  if (fails) results->lowest_broken_layer = kOpenclLayer;
  for (const Finding& finding : find_phantom_devices(results->devices)) report.findings.push_back(finding);
  add_idle_platforms(clinfo, report.findings);
  if (!fails) {
    report.findings.push_back(pasted_finding(
        Cause::unmeasured,
        "Nothing was run, and clinfo leaves out the drivers that fail to load, so no device is known to work.",
        kRunThere));
  }
  weigh(clinfo, *results);
  if (clinfo.has_more_runs)
    report.notes.emplace_back("The file holds more than one run of clinfo. Only the first was read.");
  report.headline =
      fails ? "clinfo's output shows a fault in OpenCL"
            : fmt::format("clinfo lists {}, and cannot show whether {}", counted(clinfo.devices.size(), "device"),
                          clinfo.devices.size() == 1 ? "it works" : "they work");
  report.doctor = results;
  return report;
}

}  // namespace whydiff
