#include "commands/doctor/opencl.h"

#include <algorithm>
#include <utility>

#include "commands/doctor/hidden_drivers.h"
#include "core/parallel.h"
#include "core/progress.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

/// No program loads one that the loader overlooks, so it matters only if it works.
void add_overlooked(std::vector<DriverProbe> overlooked, OpenclSurvey& survey) {
  for (DriverProbe& probe : overlooked) {
    const bool is_repeat = std::ranges::count(survey.probes, probe.path, &DriverProbe::path) > 0;
    probe.is_hidden = true;
    if (probe.has_working_device() && probe.first_failure() == nullptr && !is_repeat && !survey.listing.shows(probe))
      survey.probes.push_back(std::move(probe));
  }
}

/// The loader has taken this very step, in its own order, and it went well.
bool spares_loader(const Conflict& conflict, const LoaderListing& listing) {
  const ProbeStep step = conflict.failure.step;
  return conflict.depends_on_order && (step == ProbeStep::load || step == ProbeStep::list_platforms) &&
         std::ranges::all_of(conflict.drivers, [&](const DriverProbe* probe) { return listing.shows(*probe); });
}

void note_other_loader(OpenclSurvey& survey, double timeout) {
  if (library_of_programs(kOpenclLoader) == kOpenclLoader) return;
  const LoaderListing other = ask_loader({kOpenclLoader, OpenclLoader::Kind::no_loader}, timeout);
  if (!other.failure && other.path != survey.loader.path)
    survey.notes.emplace_back(LoaderFact{OtherLoader{other.path, other.device_count()}});
}

}  // namespace

OpenclSurvey survey_opencl(double timeout) {
  OpenclSurvey survey;
  survey.loader = find_icd_loader(timeout, survey.loader_layer);
  survey.registry = find_opencl_drivers(survey.loader);
  const bool has_loader = !survey.loader.path.empty();

  report_progress("probing each OpenCL driver");
  std::vector<OpenclDriver> drivers = survey.registry.drivers;
  for (const OverlookedDriver& each : survey.registry.overlooked) drivers.push_back(each.driver);
  std::vector<DriverProbe> probes(drivers.size());
  parallel_for(probes.size() + int{has_loader}, [&](std::int64_t i) {
    if (i < std::ssize(probes)) {
      probes[i] = probe_driver(drivers[i], timeout);
    } else {
      survey.listing = ask_loader(survey.loader, timeout);
      note_other_loader(survey, timeout);
    }
  });
  const auto first_overlooked = probes.begin() + std::ssize(survey.registry.drivers);
  survey.probes.assign(probes.begin(), first_overlooked);

  // A driver that another breaks is missing from the listing too, and the conflict is the better explanation.
  report_progress("probing the drivers together");
  std::vector<Conflict> conflicts = find_conflicts(survey.probes, timeout);
  const auto is_latent = [&](const Conflict& conflict) { return spares_loader(conflict, survey.listing); };
  if (has_loader && !survey.listing.failure && std::ranges::all_of(conflicts, is_latent)) {
    for (const Conflict& conflict : std::exchange(conflicts, {})) {
      LatentConflict latent;
      for (const DriverProbe* probe : conflict.drivers) latent.labels.push_back(probe->driver.label());
      survey.notes.emplace_back(LoaderFact{latent});
    }
    reconcile(survey.probes, survey.loader, survey.listing, timeout);
    add_overlooked({first_overlooked, probes.end()}, survey);
  }
  survey.conflicts = std::move(conflicts);
  return survey;
}

LayerProbe judge_icd_loader(const OpenclSurvey& survey, bool without_broken_drivers, double timeout) {
  LayerProbe layer = survey.loader_layer;
  if (layer.layer.health == Health::not_installed && std::ranges::any_of(survey.probes, &DriverProbe::device_count))
    layer.findings.push_back({.cause = Cause::driver_missing, .facts = {LoaderFact{NoOpenclLoader{}}}});
  if (survey.loader.path.empty()) return layer;
  const LoaderListing listing =
      survey.listing.failure && without_broken_drivers ? ask_loader(survey.loader, timeout) : survey.listing;
  if (listing.failure) {
    add_loader_failure(*listing.failure, survey.probes, survey.loader, timeout, layer);
    return layer;
  }
  if (listing.entries.empty()) layer.layer.health = Health::idle;
  layer.layer.remark = DoctorFact{ListedPlatforms{std::ssize(listing.entries)}};
  for (const DriverProbe& probe : survey.probes) {
    if (!probe.is_hidden) continue;
    const HiddenDriver hidden = explain_hidden_driver(probe, survey.loader, survey.registry, timeout);
    const Cause cause = std::holds_alternative<DriverDefect>(hidden.reason) ? Cause::driver_unloadable
                        : listing.device_count() == 0                       ? Cause::no_device
                                                                            : Cause::idle_driver;
    layer.findings.push_back({.cause = cause, .facts = {LoaderFact{hidden}}});
    if (!hidden.remedy.empty()) layer.findings.back().confirmed = true;
    if (cause != Cause::idle_driver) layer.layer.health = Health::broken;
  }
  return layer;
}

}  // namespace whydiff
