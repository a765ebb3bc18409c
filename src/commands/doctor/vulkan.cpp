#include "commands/doctor/vulkan.h"

#include <algorithm>
#include <filesystem>

#include "commands/doctor/loading.h"
#include "commands/doctor/stack_worker.h"
#include "commands/doctor/vulkan_listing.h"
#include "commands/doctor/vulkan_manifests.h"
#include "commands/doctor/vulkan_users.h"
#include "core/parallel.h"
#include "runtime/opencl_loader.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

struct Driver {
  VulkanManifest manifest;
  /// Alone.
  VulkanListing listing;

  std::string label() const { return std::filesystem::path(manifest.path).filename().string(); }
  /// A loader's parser may forgive what whydiff's does not.
  bool has_broken_manifest() const { return manifest.problem && listing.devices.empty(); }
};

Finding finding_of(Cause cause, LoaderFact fact) { return {.cause = cause, .facts = {std::move(fact)}}; }

std::optional<VulkanLoader> find_loader(double timeout, LayerProbe& layer) {
  StackWorker worker(Layer::vulkan, timeout);
  if (!layer.load({library_of_programs(kOnWindows ? "vulkan-1.dll" : "libvulkan.so.1")},
                  [&](const std::string& name) { return worker.load(name); }))
    return std::nullopt;
  VulkanLoader loader{layer.layer.library, {}, timeout};
  const auto failure = worker.step(ProbeStep::initialise, [&] {
    loader.version.bits = std::stoul(worker.call({"vulkan-version"}, "giving its version").settings["version"]);
  });
  if (failure) {
    layer.fail(*failure);
    return std::nullopt;
  }
  layer.layer.version = loader.version.text();
  return loader;
}

/// The loader does not tell a library that it cannot use from one without hardware, so that is loaded by itself.
VulkanListing probe_alone(const VulkanManifest& manifest, const VulkanLoader& loader) {
  if (manifest.problem == ManifestProblem::absent || manifest.problem == ManifestProblem::unreadable) return {};
  VulkanListing listing = loader.open_devices(loader.with_only({manifest.path}));
  if (!listing.devices.empty() || listing.failure || manifest.problem) return listing;
  StackWorker worker(Layer::vulkan, loader.timeout);
  listing.failure = worker.step(ProbeStep::load, [&] {
    worker.call({"vulkan-driver", {{"library", manifest.library}}}, "being loaded");
  });
  if (!listing.failure || listing.failure->ended_worker()) return listing;
  const LoadProblem problem = explain_load_failure(manifest.library, listing.failure->message());
  // The manifests of every architecture share one folder.
  if (problem.kind == LoadProblem::Kind::wrong_architecture && manifest.variable.empty()) return {};
  listing.failure->cause = problem.is_absent() ? Cause::driver_missing : Cause::driver_unloadable;
  listing.failure->symptom = problem;
  return listing;
}

/// An implicit layer joins every program, so its fault would look like one of every driver.
VulkanListing list_around_layers(VulkanLoader& loader, LayerProbe& layer) {
  VulkanListing listing = loader.list();
  if (!listing.failure) return listing;
  const Environment no_layers{{"VK_LOADER_LAYERS_DISABLE", "~implicit~"}};
  VulkanListing bare = loader.list(no_layers);
  if (bare.failure) return listing;
  loader.environment = no_layers;
  layer.add(finding_of(listing.failure->cause, BrokenVulkanLayer{*listing.failure, no_layers}));
  layer.findings.back().confirmed = true;
  return bare;
}

/// Gives the variables with which the loader works again, if it does without the drivers that failed.
TriedRemedy list_sound_drivers(const std::vector<Driver>& drivers, const VulkanLoader& loader, VulkanListing& listing) {
  Names sound;
  for (const Driver& driver : drivers) {
    if (!driver.listing.failure && !driver.has_broken_manifest()) sound.push_back(driver.manifest.path);
  }
  if (sound.size() == drivers.size()) return {};
  listing = loader.list(loader.with_only(sound));
  return listing.devices.empty() ? TriedRemedy{} : loader.with_only(sound);
}

void add_driver(const Driver& driver, const TriedRemedy& remedy, VulkanProbe& probe) {
  const VulkanManifest& manifest = driver.manifest;
  DoctorDriver entry{driver.label(), manifest.path, manifest.library};
  const std::size_t before = probe.layer.findings.size();
  const auto add = [&](const ProbeFailure& failure, const std::optional<std::string>& device) {
    const bool stops_loader = !device && !std::holds_alternative<LoadProblem>(failure.symptom);
    probe.layer.findings.push_back(finding_of(
        failure.cause, VulkanDriverFailure{manifest, failure, device, stops_loader ? remedy : TriedRemedy{}}));
    entry.failed_step = failure.step;
  };
  if (driver.has_broken_manifest()) {
    const bool is_absent = manifest.problem == ManifestProblem::absent;
    probe.layer.findings.push_back(
        finding_of(is_absent ? Cause::driver_missing : Cause::driver_unloadable, BrokenManifest{manifest}));
  } else if (driver.listing.failure) {
    add(*driver.listing.failure, std::nullopt);
  }
  for (const VulkanDevice& alone : driver.listing.devices) {
    if (alone.failure) add(*alone.failure, alone.name);
    const auto listed = std::ranges::find_if(probe.devices, [&](const VulkanDevice& device) {
      return device.driver.empty() && device.name == alone.name && device.uuid == alone.uuid &&
             device.driver_name == alone.driver_name && device.driver_version == alone.driver_version;
    });
    if (listed == probe.devices.end()) continue;
    listed->driver = entry.label;
    listed->failure = alone.failure;
  }
  entry.health = probe.layer.findings.size() > before ? Health::broken
                 : driver.listing.devices.empty()     ? Health::idle
                                                      : Health::works;
  probe.drivers.push_back(entry);
}

void add_overlooked(const VulkanManifest& manifest, const VulkanLoader& loader, VulkanProbe& probe) {
  if (manifest.problem) return;
  // The first leaves the other drivers in sight.
  for (const Environment& remedy :
       {Environment{{"VK_ADD_DRIVER_FILES", manifest.path}}, loader.with_only({manifest.path})}) {
    Names gained;
    for (const VulkanDevice& device : loader.list(remedy).devices) {
      if (std::ranges::count(probe.devices, device.name, &VulkanDevice::name) == 0) gained.push_back(device.name);
    }
    if (gained.empty()) continue;
    probe.layer.findings.push_back(
        finding_of(Cause::idle_driver, HiddenVulkanDriver{manifest, loader.path, gained, remedy}));
    probe.layer.findings.back().confirmed = true;
    probe.drivers.push_back({Driver{manifest}.label(), manifest.path, manifest.library, {}, Health::hidden});
    return;
  }
}

void explain_lack_of_gpu(const Hardware& hardware, const std::string& variable, VulkanProbe& probe) {
  if (!std::ranges::all_of(probe.devices, &VulkanDevice::is_software)) return;
  const bool has_idle_driver = std::ranges::count(probe.drivers, Health::idle, &DoctorDriver::health) > 0;
  const bool has_gpu = hardware.has(Vendor::amd) || hardware.has(Vendor::intel) || hardware.has(Vendor::nvidia);
  if (has_idle_driver && !hardware.denied.empty()) {
    const ForbiddenVulkanGpu forbidden{*unreachable_gpu(hardware, Vendor::unknown)};
    probe.layer.findings.push_back(finding_of(Cause::no_device, forbidden));
  } else if (!probe.devices.empty() || (has_idle_driver && has_gpu)) {
    NoVulkanGpu lack{{}, has_gpu, variable};
    for (const VulkanDevice& device : probe.devices) lack.software.push_back(device.name);
    probe.layer.findings.push_back(finding_of(probe.devices.empty() ? Cause::idle_driver : Cause::emulator, lack));
  }
}

}  // namespace

VulkanProbe probe_vulkan(const LayerContext& context) {
  VulkanProbe probe;
  std::optional<VulkanLoader> loader = find_loader(context.timeout, probe.layer);
  if (!loader) return probe;
  const VulkanRegistry registry = find_vulkan_manifests(loader->path, loader->version);
  VulkanListing listing = list_around_layers(*loader, probe.layer);
  std::vector<Driver> drivers(registry.manifests.size());
  parallel_for(drivers.size(), [&](std::int64_t i) {
    drivers[i] = {registry.manifests[i], probe_alone(registry.manifests[i], *loader)};
  });
  const TriedRemedy remedy = listing.failure ? list_sound_drivers(drivers, *loader, listing) : TriedRemedy{};
  probe.devices = listing.devices;
  predict_uses(probe.devices, loader->version);
  for (const Driver& driver : drivers) add_driver(driver, remedy, probe);
  if (listing.failure) probe.layer.fail(*listing.failure);
  explain_lack_of_gpu(context.hardware, registry.variable, probe);
  for (const VulkanManifest& manifest : registry.overlooked) add_overlooked(manifest, *loader, probe);
  DoctorLayer& layer = probe.layer.layer;
  layer.health = std::ranges::any_of(probe.layer.findings, fails) ? Health::broken
                 : probe.devices.empty()                          ? Health::idle
                                                                  : Health::works;
  layer.remark = DoctorFact{ListedDrivers{std::ssize(drivers)}};
  return probe;
}

}  // namespace whydiff
