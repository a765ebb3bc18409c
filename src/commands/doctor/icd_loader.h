#pragma once

#include <optional>
#include <vector>

#include "commands/doctor/layers.h"
#include "commands/doctor/probe.h"

/// The installed ICD loader, which decides what devices programs see. Probing the drivers only explains that.
namespace whydiff {

/// Loads no driver. Its path is empty if it is missing or does not load, which `layer` then says.
OpenclLoader find_icd_loader(double timeout, LayerProbe& layer);

struct LoaderListing {
  struct Entry {
    OpenclPlatform platform;
    std::size_t devices = 0;

    /// Whether this is that platform, with all its devices.
    bool shows(const PlatformProbe& alone) const;
    bool is(const PlatformProbe& alone) const;
  };

  std::string path;
  std::vector<Entry> entries;
  std::optional<ProbeFailure> failure;
  std::string log;

  bool shows(const DriverProbe& probe) const;
  std::int64_t device_count() const;
};

LoaderListing ask_loader(const OpenclLoader& loader, double timeout, const Environment& environment = {});

/// Makes the probes agree with the listing. It adds what only the loader found, drops the repeats that the loader
/// dropped, and marks what the loader hides.
void reconcile(std::vector<DriverProbe>& probes, const OpenclLoader& loader, const LoaderListing& listing,
               double timeout);

/// For a loader that failed with sound drivers. It blames those that it fails with, unless it does with all.
void add_loader_failure(const ProbeFailure& failure, const std::vector<DriverProbe>& probes, const OpenclLoader& loader,
                        double timeout, LayerProbe& layer);

}  // namespace whydiff
