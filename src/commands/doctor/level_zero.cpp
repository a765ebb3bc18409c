#include "commands/doctor/layers.h"
#include "commands/doctor/loading.h"
#include "commands/doctor/stack_worker.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

/// Level Zero's loader returns it when no driver finds a device.
constexpr std::int64_t kUninitialized = 0x78000001;
constexpr const char* kIntelGpuDriver = kOnWindows ? "ze_intel_gpu64.dll" : "libze_intel_gpu.so.1";

/// The loader hides why a driver does not start, so each is loaded by itself.
void find_level_zero_driver_faults(const LayerContext& context, LayerProbe& probe) {
  const std::string chosen = environment_variable("ZE_ENABLE_ALT_DRIVERS");
  for (const std::string& library : chosen.empty() ? Names{kIntelGpuDriver} : split(chosen, ',')) {
    StackWorker worker(Layer::level_zero, context.timeout);
    const auto failure = worker.step(ProbeStep::load_driver, [&] { worker.load(library); });
    if (!failure) {
      if (const auto gpu = unreachable_gpu(context.hardware, Vendor::intel))
        probe.add(doctor_finding(Cause::no_device, IdleLevelZeroDriver{library, *gpu}));
      probe.layer.remark = DoctorFact{Unused{Unused::Reason::driver_finds_nothing}};
    } else if (failure->ended_worker() || !chosen.empty() ||
               !explain_load_failure(library, failure->message()).is_absent()) {
      probe.fail_to_load(library, *failure, Cause::driver_unloadable);
    }
  }
}

}  // namespace

LayerProbe probe_level_zero(const LayerContext& context) {
  LayerProbe probe{{Layer::level_zero}};
  StackWorker worker(Layer::level_zero, context.timeout);
  if (!probe.load({kOnWindows ? "ze_loader.dll" : "libze_loader.so.1"},
                  [&](const std::string& name) { return worker.load(name); }))
    return probe;
  protocol::Message listing{"", {{"drivers", "0"}}};
  auto failure = worker.step(ProbeStep::initialise, [&] { worker.call({"level-zero-init"}, "initialising"); });
  if (!failure)
    failure =
        worker.step(ProbeStep::list_drivers, [&] { listing = worker.call({"level-zero-drivers"}, "listing drivers"); });
  if (failure && failure->code != kUninitialized) {
    probe.fail(*failure);
  } else if (listing.settings["drivers"] == "0") {
    probe.layer.health = Health::idle;
    probe.layer.remark = DoctorFact{Unused{Unused::Reason::no_driver}};
    find_level_zero_driver_faults(context, probe);
    if (probe.layer.health == Health::broken) probe.layer.remark = {};
  } else {
    probe.layer.remark = DoctorFact{ListedDrivers{std::stoi(listing.settings["drivers"])}};
    for (const std::string& name : listing.names) probe.layer.parts.push_back({name, Health::untested});
  }
  return probe;
}

}  // namespace whydiff
