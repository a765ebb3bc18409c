#include "commands/doctor/hidden_drivers.h"

#include <algorithm>
#include <filesystem>

#include "commands/doctor/icd_loader.h"
#include "platform/folders.h"

namespace whydiff {
namespace {

using Defect = DriverDefect::Kind;

/// What the loader's own trace says of a library that it could not open.
std::string complaint_of(const OpenclLoader& loader, const DriverProbe& probe, double timeout) {
  Environment tracing = with_only_driver(probe.driver.library);
  tracing.insert({{"OCL_ICD_DEBUG", "1"}, {"OCL_ICD_ENABLE_TRACE", "1"}});
  for (const std::string& line : split(ask_loader(loader, timeout, tracing).log, '\n')) {
    if (line.find("dlopen") != std::string::npos || line.find("Failed to load") != std::string::npos)
      return quoted_lines(line).front();
  }
  return "";
}

/// The loader's checks, in the order in which it makes them.
DriverDefect defect_of(const DriverProbe& probe, const OpenclLoader& loader, double timeout) {
  const bool is_khronos = loader.kind == OpenclLoader::Kind::khronos;
  if (is_khronos) {
    OpenclWorker worker(timeout);
    if (const auto failure = attempt(ProbeStep::load, [&] { worker.load(probe.driver.library, true); }))
      return {Defect::unresolved_symbol, failure->message()};
  }
  for (const char* function :
       {"clGetExtensionFunctionAddress", is_khronos ? "clIcdGetPlatformIDsKHR" : "clGetPlatformInfo"}) {
    if (std::ranges::count(probe.lacks, function) > 0) return {Defect::missing_function, function};
  }
  for (const PlatformProbe& each : probe.platforms) {
    if (!is_khronos && !each.platform.lists_icd_extension) return {Defect::no_icd_extension};
    if (!each.platform.has_suffix) return {Defect::no_suffix};
  }
  return {Defect::unknown, complaint_of(loader, probe, timeout)};
}

/// Ways to show the loader the driver. Those that hide fewest others come first.
std::vector<Environment> places_for(const DriverProbe& probe, const OpenclLoader& loader) {
  std::vector<Environment> places;
  if (!probe.driver.icd.empty() && loader.reads_vendors)
    places.push_back({{"OCL_ICD_VENDORS", absolute_path(probe.driver.icd).remove_filename().string()}});
  if (loader.kind == OpenclLoader::Kind::ocl_icd) places.push_back({{"OCL_ICD_VENDORS", probe.path}});
  if (loader.reads_filenames) places.push_back({{"OCL_ICD_FILENAMES", probe.path}});
  return places;
}

/// Ways to make the loader take the driver, or to put the system's loader in its place.
std::vector<Environment> cures_for(const OpenclLoader& loader, double timeout) {
  std::vector<Environment> cures;
  if (loader.kind == OpenclLoader::Kind::ocl_icd) cures.push_back({{"OCL_ICD_ASSUME_ICD_EXTENSION", "1"}});
  if (!environment_variable("OPENCL_LAYERS").empty()) cures.push_back({{"OPENCL_LAYERS", ""}});
  OpenclWorker plain(timeout, {{"LD_LIBRARY_PATH", ""}, {"LD_PRELOAD", ""}});
  std::string system;
  if (!attempt(ProbeStep::load, [&] { system = plain.load(OpenclLoader{kOpenclLoader}).path; }) &&
      system != loader.path)
    cures.push_back({{"LD_PRELOAD", system}});
  return cures;
}

TriedRemedy remedy_for(const DriverProbe& probe, const OpenclLoader& loader, bool is_overlooked, double timeout) {
  const auto helps = [&](const Environment& change) { return ask_loader(loader, timeout, change).shows(probe); };
  const std::vector<Environment> places = is_overlooked ? places_for(probe, loader) : std::vector<Environment>{};
  if (const auto place = std::ranges::find_if(places, helps); place != places.end()) return *place;
  for (Environment cure : cures_for(loader, timeout)) {
    if (!places.empty()) cure.insert(places[0].begin(), places[0].end());
    if (helps(cure)) return cure;
  }
  return {};
}

}  // namespace

doctor_facts::HiddenDriver explain_hidden_driver(const DriverProbe& probe, const OpenclLoader& loader,
                                                 const OpenclRegistry& registry, double timeout) {
  doctor_facts::HiddenDriver hidden{probe.driver, probe.path, {}, loader, registry.place};
  for (const PlatformProbe& platform : probe.platforms) {
    for (const DeviceProbe& each : platform.devices) hidden.devices.push_back(each.device.name);
  }
  const auto overlooked = std::ranges::find(registry.overlooked, probe.driver.library,
                                            [](const OverlookedDriver& each) { return each.driver.library; });
  const bool is_overlooked = overlooked != registry.overlooked.end();
  if (is_overlooked) {
    hidden.reason = *overlooked;
  } else {
    hidden.reason = defect_of(probe, loader, timeout);
  }
  hidden.remedy = remedy_for(probe, loader, is_overlooked, timeout);
  return hidden;
}

}  // namespace whydiff
