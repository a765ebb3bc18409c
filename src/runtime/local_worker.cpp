#include "runtime/local_worker.h"

#include "platform/heap.h"
#include "platform/storage.h"
#include "runtime/installation.h"
#include "runtime/locate.h"
#include "runtime/providers.h"

namespace whydiff {

LocalWorker::LocalWorker(const Spec& spec, WorkerHeap heap, void (*own_main)()) {
  Launch launch{.files = {&tensor_file_, &model_file_}};
  if (spec.runtime == RuntimeKind::python) {
    prepare_runner(spec, launch);
  } else {
    found_["library"] = find_library(spec);
    launch.program = own_main == nullptr ? worker_program(worker_name(spec)) : program_path();
    launch.own_main = own_main;
    if (spec.runtime == RuntimeKind::onnxruntime) prepare_provider(spec, launch);
    if (heap == WorkerHeap::quick && !find_variable(kKeepFreedMemory.first))
      launch.environment.insert(kKeepFreedMemory);
  }
  process_.emplace(std::move(launch));
}

void LocalWorker::prepare_runner(const Spec& spec, Launch& launch) {
  if (!std::filesystem::is_regular_file(spec.device)) {
    throw Error(
        "in \"{}\", there is no file {}. Give the path of a Python file that defines load(model_path, options).",
        spec.text, spec.device);
  }
  launch.program = found_["library"] = find_python(spec);
  launch.arguments = {"-u", worker_file("python_worker.py")};
  // Windows would give a log that is no console the locale's code page.
  if (kOnWindows) launch.environment["PYTHONIOENCODING"] = "utf-8";
  try {
    // A runner that is killed cannot tidy up after its converter.
    launch.environment["WHYDIFF_SCRATCH"] = scratch_.emplace(0).path().string();
  } catch (const WriteError&) {
    // Most runners write nothing.
  }
}

void LocalWorker::prepare_provider(const Spec& spec, Launch& launch) {
  const auto [provider, device] = provider_of(spec);
  const PluginLibrary plugin = find_plugin(spec).value_or(PluginLibrary{provider});
  found_.insert({{"provider", plugin.name}, {"device", device}, {"plugin_library", plugin.path}});
  launch.environment = provider_environment(spec);
}

}  // namespace whydiff
