#include "commands/doctor/layers.h"

#include <algorithm>

#include "commands/doctor/codes.h"
#include "commands/doctor/loading.h"
#include "runtime/opencl_worker.h"

namespace whydiff {
namespace {

/// Level Zero's loader returns it when no driver finds a device.
constexpr std::int64_t kUninitialized = 0x78000001;
constexpr const char* kIntelGpuDriver = "libze_intel_gpu.so.1";

/// The loader hides why a driver does not start, so each is loaded by itself.
void find_level_zero_driver_faults(const LayerContext& context, LayerProbe& probe) {
  const std::string chosen = environment_variable("ZE_ENABLE_ALT_DRIVERS");
  for (const std::string& library : chosen.empty() ? Names{kIntelGpuDriver} : split(chosen, ',')) {
    StackWorker worker(kLevelZero, context.timeout);
    const auto failure = worker.step("load its driver", [&] { worker.load(library); });
    if (!failure) {
      const auto blocked = unreachable_gpu(context.hardware, Vendor::intel, "Level Zero's " + library);
      if (blocked) probe.fail(*blocked);
      probe.layer.remark = "its driver finds no device";
    } else if (failure->ended_worker() || !chosen.empty() ||
               !explain_load_failure(library, failure->message).is_absent) {
      probe.fail_to_load(library, *failure, Cause::driver_unloadable);
    }
  }
}

/// Gives the number of engines of this kind.
int probe_onednn_engine(const LayerContext& context, const std::string& kind, int index, LayerProbe& probe) {
  const std::string part = index == 0 ? kind : fmt::format("{}.{}", kind, index);
  const protocol::Settings engine{{"kind", kind}, {"index", std::to_string(index)}};
  StackWorker worker(kOneDnn, context.timeout);
  int count = 0;
  auto failure = worker.step("count engines", [&] {
    worker.load(probe.layer.library);
    auto facts = worker.call({"onednn-count", engine}, "counting engines").settings;
    probe.layer.version = facts["version"];
    count = std::stoi(facts["count"]);
  });
  if (!failure) {
    failure = worker.step("create an engine", [&] { worker.call({"onednn-engine", engine}, "creating an engine"); });
    if (failure && failure->code && count == 0) {
      probe.layer.parts.push_back({part, Health::idle, "no such device, so " + failure->message});
      return 0;
    }
  }
  std::string wrong;
  if (!failure) {
    failure = worker.step("run a primitive",
                          [&] { wrong = worker.call({"onednn-run"}, "running a reorder").settings["wrong"]; });
  }
  if (!failure && wrong != "0")
    failure = Failure{Cause::wrong_result, "check result", wrong + " elements of a reorder are wrong"};
  if (failure) {
    probe.fail(*failure, part,
               "Run your program with ONEDNN_VERBOSE=all, and check that this build suits the device's runtime.");
  } else {
    probe.layer.parts.push_back({part, Health::works});
  }
  return count;
}

}  // namespace

StackWorker::StackWorker(std::string api, double timeout)
    : api_(std::move(api)), timeout_(timeout), process_(worker_named("stack"), {}) {
  call({"open", {{"protocol", protocol::kVersion}}}, "starting");
}

std::string StackWorker::load(const std::string& library) {
  return call({"load", {{"library", library}}}, "being loaded").settings["path"];
}

protocol::Message StackWorker::call(const protocol::Message& request, const std::string& doing) {
  protocol::Message reply = protocol::decode(process_.exchange(protocol::encode(request), timeout_, doing));
  if (reply.verb != "done") throw Error("{}", reply.settings["message"]);
  if (!reply.settings.contains("refused")) return reply;
  last_code_ = std::stoll(reply.settings["code"]);
  throw Error("{} returned {}", reply.settings["refused"], code_text(api_, *last_code_));
}

std::optional<Failure> StackWorker::step(const std::string& name, const std::function<void()>& action) {
  last_code_.reset();
  auto failure = attempt(name, action);
  if (failure) failure->code = last_code_;
  return failure;
}

void LayerProbe::fail(Finding finding) {
  if (std::ranges::count(finding.evidence, "layer", &EvidenceItem::key) == 0)
    finding.evidence.push_back({"layer", layer.name});
  if (finding.cause == Cause::driver_error) finding.cause = Cause::runtime_error;
  layer.health = Health::broken;
  findings.push_back(std::move(finding));
}

void LayerProbe::fail(const Failure& failure, const std::string& part, const std::string& advice) {
  Finding finding =
      finding_for(failure, layer.name, part.empty() ? layer.name : layer.name + " on " + part, layer.library);
  finding.advice = (failure.cause == Cause::hang ? "If the machine is only busy, raise --timeout. " : "") + advice;
  if (!part.empty()) {
    finding.evidence.push_back({"device", part});
    layer.parts.push_back({part, Health::broken, failure.message});
  }
  fail(finding);
}

void LayerProbe::fail_to_load(const std::string& library, Failure failure, Cause cause) {
  Finding finding = finding_for(failure, layer.name, layer.name, library);
  finding.advice = fmt::format("Update or remove {}.", library);
  if (!failure.ended_worker()) {
    const LoadProblem problem = explain_load_failure(library, failure.message);
    const std::string& path = problem.path.empty() ? library : problem.path;
    failure.message = fmt::format("{} {}", path, problem.reason);
    finding = finding_for(failure, layer.name, layer.name, path);
    finding.cause = problem.is_absent ? Cause::driver_missing : cause;
    finding.evidence.insert(finding.evidence.end(), problem.evidence.begin(), problem.evidence.end());
    finding.advice = problem.remedy;
  }
  fail(finding);
}

bool LayerProbe::load(const Names& libraries, const std::function<std::string(const std::string&)>& loader) {
  for (const std::string& library : libraries) {
    const auto failure = attempt("load", [&] { layer.library = loader(library); });
    if (!failure) {
      layer.health = Health::works;
      return true;
    }
    if (failure->ended_worker() || !explain_load_failure(library, failure->message).is_absent) {
      fail_to_load(library, *failure, Cause::runtime_error);
      break;
    }
  }
  return false;
}

LayerProbe probe_icd_loader(const LayerContext& context) {
  LayerProbe probe{{"ICD loader"}};
  OpenclWorker worker(context.timeout);
  OpenclLibrary loader;
  if (!probe.load({"libOpenCL.so.1"},
                  [&](const std::string& name) { return (loader = worker.load(name, true)).path; })) {
    if (probe.layer.health == Health::not_installed) probe.layer.remark = "OpenCL programs need a libOpenCL.so.1";
    return probe;
  }
  std::vector<OpenclPlatform> platforms;
  if (const auto failure = attempt("list platforms", [&] { platforms = worker.platforms(loader); })) {
    probe.fail(*failure, "", "The drivers work without it. Unset OPENCL_LAYERS, or use another build of the loader.");
    return probe;
  }
  Names skipped;
  for (const std::string& name : context.platforms) {
    if (std::ranges::count(platforms, name, &OpenclPlatform::name) == 0) skipped.push_back(name);
  }
  if (platforms.empty()) probe.layer.health = Health::idle;
  probe.layer.remark = "lists " + counted(platforms.size(), "platform");
  if (!skipped.empty())
    probe.layer.remark += fmt::format(", and skips {}, which programs therefore cannot use", listed(skipped));
  return probe;
}

LayerProbe probe_level_zero(const LayerContext& context) {
  LayerProbe probe{{kLevelZero}};
  StackWorker worker(kLevelZero, context.timeout);
  if (!probe.load({"libze_loader.so.1"}, [&](const std::string& name) { return worker.load(name); })) return probe;
  protocol::Message listing{"", {{"drivers", "0"}}};
  auto failure = worker.step("initialise", [&] { worker.call({"level-zero-init"}, "initialising"); });
  if (!failure)
    failure = worker.step("list drivers", [&] { listing = worker.call({"level-zero-drivers"}, "listing drivers"); });
  if (failure && failure->code != kUninitialized) {
    probe.fail(*failure, "",
               "Update the GPU's Level Zero driver. DPC++ reports its faults as -999; to avoid it meanwhile, set "
               "ONEAPI_DEVICE_SELECTOR='opencl:*' (before 2023, SYCL_DEVICE_FILTER=opencl).");
  } else if (listing.settings["drivers"] == "0") {
    probe.layer.health = Health::idle;
    probe.layer.remark = "no driver is installed for it";
    find_level_zero_driver_faults(context, probe);
    if (probe.layer.health == Health::broken) probe.layer.remark.clear();
  } else {
    probe.layer.remark = counted(std::stoi(listing.settings["drivers"]), "driver");
    for (const std::string& name : listing.names) probe.layer.parts.push_back({name, Health::untested});
  }
  return probe;
}

LayerProbe probe_onednn(const LayerContext& context) {
  LayerProbe probe{{kOneDnn}};
  Names libraries;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string prefix = environment_variable(variable);
    if (!prefix.empty())
      libraries.insert(libraries.end(), {prefix + "/lib/libdnnl.so.3", prefix + "/lib/libdnnl.so.2"});
  }
  libraries.insert(libraries.end(), {"libdnnl.so.3", "libdnnl.so.2", "libdnnl.so.1"});
  StackWorker worker(kOneDnn, context.timeout);
  if (!probe.load(libraries, [&](const std::string& name) { return worker.load(name); })) return probe;
  // Each engine has a process of its own, so that a crash on one does not hide the other.
  for (const char* kind : {"CPU", "GPU"}) {
    const int count = probe_onednn_engine(context, kind, 0, probe);
    for (int index = 1; index < count; ++index) probe_onednn_engine(context, kind, index, probe);
  }
  return probe;
}

}  // namespace whydiff
