#include <algorithm>
#include <array>
#include <future>

#include "commands/doctor/chosen_drivers.h"
#include "commands/doctor/devices.h"
#include "commands/doctor/doctor.h"
#include "commands/doctor/driver_findings.h"
#include "commands/doctor/layers.h"
#include "commands/doctor/opencl.h"
#include "commands/doctor/vulkan.h"
#include "core/deadline.h"
#include "core/parallel.h"
#include "core/progress.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

/// Lowest first.
constexpr std::array kLayers{probe_level_zero, probe_sycl, probe_onednn, probe_openvino, probe_onnxruntime};

DoctorDevice describe(const DeviceProbe& probe, const std::string& platform, std::int64_t platform_index,
                      const DriverProbe& driver) {
  const OpenclDevice& device = probe.device;
  DoctorDevice entry{device.name,           device.vendor,         device.type,         platform,
                     platform_index,        driver.driver.label(), driver.path,         device.version,
                     device.driver_version, device.address,        device.compute_units};
  entry.health = probe.failure ? Health::broken : probe.works ? Health::works : Health::untested;
  if (probe.failure) entry.failed_step = probe.failure->step;
  entry.advertised = advertised_by(device);
  if (probe.measurement) entry.measured = probe.measurement->profile;
  return entry;
}

/// Fills in the drivers, the devices and how they differ.
void describe(const std::vector<DriverProbe>& probes, const Hardware& hardware, DoctorResults& results, Facts& notes) {
  std::vector<Measurement> measurements;
  std::int64_t platform_index = 0;
  for (const DriverProbe& probe : probes) {
    DoctorDriver& driver =
        results.drivers.emplace_back(DoctorDriver{probe.driver.label(), probe.driver.icd, probe.path});
    driver.health = is_idle(probe, hardware) ? Health::idle : probe.first_failure() ? Health::broken : Health::works;
    if (driver.health == Health::broken) driver.failed_step = probe.first_failure()->step;
    if (probe.is_hidden) driver.health = Health::hidden;
    for (const PlatformProbe& platform : probe.platforms) {
      driver.platforms.push_back(platform.name);
      if (probe.is_hidden) continue;
      for (const DeviceProbe& device : platform.devices) {
        const std::int64_t entry = std::ssize(results.devices);
        results.devices.push_back(describe(device, platform.name, platform_index, probe));
        if (device.takes_only_binaries) notes.emplace_back(DoctorFact{BinariesOnly{entry}});
        if (device.lateness) notes.emplace_back(DoctorFact{LateMeasurement{entry, device.lateness->message()}});
        if (device.measurement) measurements.emplace_back(*device.measurement).device = entry;
      }
      ++platform_index;
    }
  }
  measurements.push_back(measure_host());
  results.host_name = processor_name();
  results.host = measurements.back().profile;
  results.differences = differences_between(measurements);
  if (results.host->fma == true && measurements.size() > 1) results.differences.emplace_back(DoctorFact{HostMayFuse{}});
}

/// The higher layers get only the sound drivers, so that a fault in one of them is its own and no echo of a driver's.
std::vector<LayerProbe> probe_layers(const OpenclSurvey& survey, const LayerContext& context, Names& left_out) {
  Names libraries;
  for (const DriverProbe& probe : survey.probes) {
    const bool is_skipped_anyway =
        probe.is_hidden || (probe.failure && !probe.failure->ended_worker() && !survey.listing.failure);
    // No variable hides a driver that is in Windows' registry.
    if (is_skipped_anyway || kOnWindows) continue;
    if (probe.first_failure() != nullptr || std::ranges::count(survey.conflicts, &probe, &Conflict::victim) > 0) {
      left_out.push_back(probe.driver.label());
    } else {
      libraries.push_back(probe.driver.library);
    }
  }
  std::vector<LayerProbe> layers(1 + kLayers.size());
  // Remedies for hidden drivers are tried in the user's own environment.
  if (!survey.listing.failure) layers[0] = judge_icd_loader(survey, false, context.timeout);
  std::optional<ChosenDrivers> chosen;
  if (!left_out.empty()) chosen.emplace(libraries);
  if (survey.listing.failure) layers[0] = judge_icd_loader(survey, chosen.has_value(), context.timeout);
  // From the top, since the model runtimes take longest.
  parallel_for(kLayers.size(), [&](std::int64_t i) { layers.rbegin()[i] = kLayers.rbegin()[i](context); });
  return layers;
}

void add_layer(const LayerProbe& probe, DoctorResults& results, std::vector<Finding>& findings) {
  results.layers.push_back(probe.layer);
  std::optional<Layer>& lowest = results.lowest_broken_layer;
  for (Finding finding : probe.findings) {
    if (fails(finding) && !lowest) lowest = probe.layer.kind;
    // Vulkan rests on none of the others.
    if (fails(finding) && lowest != probe.layer.kind && probe.layer.kind != Layer::vulkan)
      finding.facts.emplace_back(DoctorFact{BrokenBelow{*lowest}});
    findings.push_back(finding);
  }
}

}  // namespace

Report examine_machine(double timeout) {
  const Hardware hardware = survey_hardware();
  const LayerContext context{hardware, timeout};
  auto vulkan_beside = std::async(std::launch::async, [&, time = Deadline::current()] {
    const Deadline deadline(time);
    return probe_vulkan(context);
  });
  const OpenclSurvey survey = survey_opencl(timeout);
  const std::vector<DriverProbe>& probes = survey.probes;
  const VulkanProbe vulkan = vulkan_beside.get();

  Report report{.command = "doctor", .notes = survey.notes};
  const auto results = std::make_shared<DoctorResults>();
  describe(probes, hardware, *results, report.notes);
  results->vulkan_drivers = vulkan.drivers;
  results->vulkan_devices = vulkan.devices;
  std::vector<Finding>& findings = report.findings;
  findings = judge_drivers(survey.registry, probes, hardware, timeout);
  for (const Conflict& conflict : survey.conflicts) {
    findings.push_back(conflict_finding(conflict));
    results->drivers[conflict.victim - probes.data()].has_conflict = true;
  }
  const Health opencl = probes.empty()                         ? Health::not_installed
                        : std::ranges::any_of(findings, fails) ? Health::broken
                                                               : Health::works;
  const RegisteredDrivers registered{std::ssize(survey.registry.drivers), survey.registry.place};
  results->layers.push_back({Layer::opencl, opencl, "", "", DoctorFact{registered}});
  if (opencl != Health::works) results->lowest_broken_layer = Layer::opencl;
  const std::vector<Finding> phantoms = find_phantom_devices(results->devices);
  findings.insert(std::ranges::find(findings, Cause::idle_driver, &Finding::cause), phantoms.begin(), phantoms.end());

  report_progress("probing the higher layers");
  Names left_out;
  std::vector<LayerProbe> layers = probe_layers(survey, context, left_out);
  layers.push_back(vulkan.layer);
  std::ranges::sort(layers, {}, [](const LayerProbe& probe) { return probe.layer.kind; });
  for (const LayerProbe& probe : layers) add_layer(probe, *results, findings);
  if (!left_out.empty()) report.notes.emplace_back(DoctorFact{DriversLeftOut{left_out}});
  if (!hardware.denied.empty() && std::ranges::count(findings, Cause::no_device, &Finding::cause) == 0) {
    report.notes.emplace_back(DoctorFact{ForbiddenGpu{hardware.denied[0].path}});
  }
  std::stable_partition(findings.begin(), findings.end(), fails);
  if (findings.empty()) findings.push_back(doctor_finding(Cause::consistent, AllWorks{}));
  report.doctor = results;
  return report;
}

}  // namespace whydiff
