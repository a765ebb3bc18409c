#include <algorithm>

#include "commands/doctor/layers.h"
#include "runtime/opencl_worker.h"

namespace whydiff {

using namespace doctor_facts;

LayerProbe probe_icd_loader(const LayerContext& context) {
  LayerProbe probe{{Layer::icd_loader}};
  OpenclWorker worker(context.timeout);
  OpenclLibrary loader;
  if (!probe.load({"libOpenCL.so.1"},
                  [&](const std::string& name) { return (loader = worker.load(name, true)).path; })) {
    if (probe.layer.health == Health::not_installed) probe.layer.remark = DoctorFact{Unused{Unused::Reason::no_loader}};
    return probe;
  }
  std::vector<OpenclPlatform> platforms;
  if (const auto failure = attempt(ProbeStep::list_platforms, [&] { platforms = worker.platforms(loader); })) {
    probe.fail(*failure);
    return probe;
  }
  Names skipped;
  for (const std::string& name : context.platforms) {
    if (std::ranges::count(platforms, name, &OpenclPlatform::name) == 0) skipped.push_back(name);
  }
  if (platforms.empty()) probe.layer.health = Health::idle;
  probe.layer.remark = DoctorFact{ListedPlatforms{std::ssize(platforms), skipped}};
  return probe;
}

}  // namespace whydiff
