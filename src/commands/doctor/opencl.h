#pragma once

#include <vector>

#include "commands/doctor/icd_loader.h"

namespace whydiff {

/// OpenCL's drivers and their loader.
struct OpenclSurvey {
  OpenclLoader loader;
  LayerProbe loader_layer{{Layer::icd_loader}};
  LoaderListing listing;
  OpenclRegistry registry;
  /// Those that the loader tries, and then any working ones that it overlooks.
  std::vector<DriverProbe> probes;
  /// They point into `probes`.
  std::vector<Conflict> conflicts;
  Facts notes;
};

OpenclSurvey survey_opencl(double timeout);

/// Completes the loader's layer. If the loader had failed, it is asked again when `without_broken_drivers` says that
/// the environment now keeps those from it.
LayerProbe judge_icd_loader(const OpenclSurvey& survey, bool without_broken_drivers, double timeout);

}  // namespace whydiff
