#include "commands/doctor/icd_loader.h"

#include <algorithm>
#include <filesystem>

namespace whydiff {
namespace {

namespace fs = std::filesystem;
using namespace doctor_facts;

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code unreadable;
  return a == b || fs::equivalent(a, b, unreadable);
}

/// A driver that failed alone may load for the loader, which lends it its symbols and its own path to libraries.
void add_unexplained(std::vector<DriverProbe>& probes, const OpenclLoader& loader, const OpenclPlatform& platform,
                     std::size_t position, double timeout) {
  const auto failed = std::ranges::find_if(probes, [&](const DriverProbe& probe) {
    const std::string& library = probe.driver.library;
    return probe.failure && !library.empty() &&
           (library == fs::path(platform.library).filename() || is_same_file(library, platform.library));
  });
  const std::string path = platform.library.empty() ? loader.path : platform.library;
  DriverProbe probe =
      probe_through_loader(failed == probes.end() ? OpenclDriver{"", path} : failed->driver, loader, position, timeout);
  probe.path = path;
  if (failed == probes.end()) {
    probes.push_back(probe);
  } else {
    *failed = probe;
  }
}

}  // namespace

OpenclLoader find_icd_loader(double timeout, LayerProbe& layer) {
  OpenclWorker worker(timeout);
  const auto load = [&](const std::string& name) { return worker.load(OpenclLoader{name}).path; };
  if (layer.load({library_of_programs(kOpenclLoader)}, load)) return opencl_loader_at(layer.layer.library);
  if (layer.layer.health == Health::not_installed) layer.layer.remark = DoctorFact{Unused{Unused::Reason::no_loader}};
  return {};
}

bool LoaderListing::Entry::is(const PlatformProbe& alone) const {
  return platform.name == alone.name && platform.version == alone.platform.version &&
         (platform.library.empty() || is_same_file(platform.library, alone.platform.library));
}

bool LoaderListing::Entry::shows(const PlatformProbe& alone) const {
  return is(alone) && devices >= alone.devices.size();
}

bool LoaderListing::shows(const DriverProbe& probe) const {
  return std::ranges::all_of(probe.platforms, [&](const PlatformProbe& alone) {
    return alone.devices.empty() ||
           std::ranges::any_of(entries, [&](const Entry& entry) { return entry.shows(alone); });
  });
}

std::int64_t LoaderListing::device_count() const {
  std::int64_t count = 0;
  for (const Entry& entry : entries) count += entry.devices;
  return count;
}

LoaderListing ask_loader(const OpenclLoader& loader, double timeout, const Environment& environment) {
  OpenclWorker worker(timeout, environment);
  LoaderListing listing;
  listing.failure = attempt(ProbeStep::list_platforms, [&] {
    const OpenclLibrary library = worker.load(loader);
    listing.path = library.path;
    for (const OpenclPlatform& platform : worker.platforms(library)) listing.entries.push_back({platform});
  });
  for (LoaderListing::Entry& entry : listing.entries) {
    const auto failure =
        attempt(ProbeStep::list_devices, [&] { entry.devices = worker.devices(entry.platform).size(); });
    if (!failure || !failure->ended_worker()) continue;
    listing.failure = failure;
    break;
  }
  if (listing.failure) listing.entries.clear();
  listing.log = worker.output();
  return listing;
}

void reconcile(std::vector<DriverProbe>& probes, const OpenclLoader& loader, const LoaderListing& listing,
               double timeout) {
  std::vector<bool> is_explained(listing.entries.size());
  std::vector<DriverProbe> kept;
  for (DriverProbe& probe : probes) {
    bool is_listed = false;
    for (const PlatformProbe& alone : probe.platforms) {
      for (std::size_t i = 0; i < is_explained.size(); ++i) {
        if (is_explained[i] || !listing.entries[i].is(alone)) continue;
        is_explained[i] = is_listed = true;
        break;
      }
    }
    const auto is_twin = [&](const DriverProbe& other) { return is_same_file(other.path, probe.path); };
    if (!is_listed && !probe.failure && std::ranges::any_of(kept, is_twin)) continue;
    probe.is_hidden = !listing.shows(probe);
    kept.push_back(std::move(probe));
  }
  probes = std::move(kept);
  for (std::size_t i = 0; i < is_explained.size(); ++i) {
    if (!is_explained[i]) add_unexplained(probes, loader, listing.entries[i].platform, i, timeout);
  }
}

void add_loader_failure(const ProbeFailure& failure, const std::vector<DriverProbe>& probes, const OpenclLoader& loader,
                        double timeout, LayerProbe& layer) {
  std::vector<std::pair<ProbeFailure, std::string>> culprits;
  for (const DriverProbe& probe : probes) {
    if (probe.first_failure() != nullptr || !loader.can_choose()) continue;
    if (const auto again = ask_loader(loader, timeout, with_only_driver(probe.driver.library)).failure)
      culprits.emplace_back(*again, probe.driver.label());
  }
  if (culprits.empty() || culprits.size() == probes.size()) culprits = {{failure, ""}};
  for (const auto& [symptom, label] : culprits) layer.fail(symptom, label);
}

}  // namespace whydiff
