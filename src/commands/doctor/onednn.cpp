#include "commands/doctor/layers.h"
#include "commands/doctor/stack_worker.h"
#include "platform/python_layout.h"

namespace whydiff {
namespace {

using namespace doctor_facts;

/// Gives the number of engines of this kind.
int probe_onednn_engine(const LayerContext& context, const std::string& kind, int index, LayerProbe& probe) {
  const std::string part = index == 0 ? kind : fmt::format("{}.{}", kind, index);
  const protocol::Settings engine{{"kind", kind}, {"index", std::to_string(index)}};
  StackWorker worker(Layer::onednn, context.timeout);
  int count = 0;
  auto failure = worker.step(ProbeStep::count_engines, [&] {
    worker.load(probe.layer.library);
    auto facts = worker.call({"onednn-count", engine}, "counting engines").settings;
    probe.layer.version = facts["version"];
    count = std::stoi(facts["count"]);
  });
  if (!failure) {
    failure = worker.step(ProbeStep::create_engine, [&] {
      worker.call({"onednn-engine", engine}, "creating an engine");
    });
    if (failure && failure->code && count == 0) {
      probe.layer.parts.push_back({part, Health::idle, DoctorFact{PartFailure{*failure, true}}});
      return 0;
    }
  }
  std::string wrong;
  if (!failure) {
    failure = worker.step(ProbeStep::run_primitive,
                          [&] { wrong = worker.call({"onednn-run"}, "running a reorder").settings["wrong"]; });
  }
  if (!failure && wrong != "0")
    failure = ProbeFailure{Cause::wrong_result, ProbeStep::check_result, ProbeFailure::WrongReorder{std::stoll(wrong)}};
  if (failure) {
    probe.fail(*failure, part);
  } else {
    probe.layer.parts.push_back({part, Health::works});
  }
  return count;
}

}  // namespace

LayerProbe probe_onednn(const LayerContext& context) {
  LayerProbe probe{{Layer::onednn}};
  const Names names = kOnWindows ? Names{"dnnl.dll"} : Names{"libdnnl.so.3", "libdnnl.so.2", "libdnnl.so.1"};
  Names libraries;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const std::string& prefix : list_in_variable(variable)) {
      for (const std::string& name : names) libraries.push_back((library_folder(prefix) / name).string());
    }
  }
  libraries.insert(libraries.end(), names.begin(), names.end());
  StackWorker worker(Layer::onednn, context.timeout);
  if (!probe.load(libraries, [&](const std::string& name) { return worker.load(name); })) return probe;
  // Each engine has a process of its own, so that a crash on one does not hide the other.
  for (const char* kind : {"CPU", "GPU"}) {
    const int count = probe_onednn_engine(context, kind, 0, probe);
    for (int index = 1; index < count; ++index) probe_onednn_engine(context, kind, index, probe);
  }
  return probe;
}

}  // namespace whydiff
