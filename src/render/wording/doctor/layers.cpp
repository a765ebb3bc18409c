#include <fmt/core.h>

#include "platform/system.h"
#include "render/wording/doctor/code_meanings.h"
#include "render/wording/doctor/failures.h"
#include "render/wording/doctor/words.h"

namespace whydiff::doctor_facts {
namespace {

std::string remedy_for(const LayerFailure& fact) {
  switch (fact.layer) {
    case Layer::icd_loader:
      if (!fact.part.empty()) return "That driver works only without the loader. Update it, or remove its .icd file.";
      return "The drivers work without it. Unset OPENCL_LAYERS, or use another build of the loader.";
    case Layer::level_zero:
      return "Update the GPU's Level Zero driver. DPC++ reports its faults as -999; to avoid it meanwhile, set "
             "ONEAPI_DEVICE_SELECTOR='opencl:*' (before 2023, SYCL_DEVICE_FILTER=opencl).";
    case Layer::vulkan:
      return "Run `vulkaninfo --summary` with VK_LOADER_DEBUG=all to see where it stops, and give each program one "
             "driver with VK_DRIVER_FILES.";
    case Layer::sycl:
      return "Run `sycl-ls --verbose` with SYCL_UR_TRACE=-1 (before 2025, SYCL_PI_TRACE=-1) to see which backend it "
             "stops in, and check that oneAPI's setvars.sh has been sourced.";
    case Layer::onednn:
      return "Run your program with ONEDNN_VERBOSE=all, and check that this build suits the device's runtime.";
    default: break;
  }
  if (fact.failure.cause == Cause::no_device) return "Install its plugins.";
  if (fact.part.empty()) return fmt::format("Install a current release of {} again.", name_of(fact.layer));
  return fmt::format("Check that this release of {} supports the device and its driver, or install it again.",
                     name_of(fact.layer));
}

const char* text_of(Unused::Reason reason) {
  switch (reason) {
    case Unused::Reason::no_loader:
      return kOnWindows ? "OpenCL programs need an OpenCL.dll" : "OpenCL programs need a libOpenCL.so.1";
    case Unused::Reason::no_driver: return "no driver is installed for it";
    case Unused::Reason::driver_finds_nothing: return "its driver finds no device";
    case Unused::Reason::no_gpu: return "this machine has no GPU for it";
    case Unused::Reason::no_tensorrt: return "TensorRT is not installed";
    case Unused::Reason::remote: return "it only calls remote services";
    case Unused::Reason::too_old_for_plugins: return "it is a plugin, which needs a later ONNX Runtime";
    case Unused::Reason::no_plugin_device: return "the plugin finds no device that it supports";
    case Unused::Reason::no_hardware_adapter:
      return "the plugin finds no GPU; ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1 allows a software adapter";
    case Unused::Reason::ran_in_software: return "it computed on the CPU, and opened no device";
    case Unused::Reason::left_to_cpu: break;
  }
  return "it left the model to the CPU";
}

}  // namespace

void word(const LayerFailure& fact, const Finding& finding, Wording& wording) {
  const std::string name = name_of(fact.layer);
  add_failure(fact.failure, fact.layer, fact.part.empty() ? name : name + " on " + fact.part, fact.library, wording);
  if (!fact.part.empty()) wording.evidence.push_back({"device", fact.part});
  if (fact.layer == Layer::sycl && finding.cause == Cause::silent_exit) {
    wording.details.emplace_back(
        "sycl-ls is silent both when a backend ends the process and when no backend has a device.");
  }
  wording.advice =
      (finding.cause == Cause::hang ? "If the machine is only busy, raise --timeout. " : "") + remedy_for(fact);
}

void word(const UnloadableLayer& fact, const Finding& /*finding*/, Wording& wording) {
  add_failure(fact.failure, fact.layer, name_of(fact.layer), fact.library, wording);
  wording.advice = fmt::format("Update or remove {}.", fact.library);
  if (const auto* problem = std::get_if<LoadProblem>(&fact.failure.symptom)) add_load_problem(*problem, wording);
}

void word(const IdleLevelZeroDriver& fact, const Finding& /*finding*/, Wording& wording) {
  add_unreachable_gpu(fact.gpu, "Level Zero's " + fact.library, wording);
  add_layer(Layer::level_zero, wording);
}

void word(const SyclFilter& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("{} is {}, which may hide every device.", fact.variable, fact.value));
}

void word(const PrintedCode& fact, const Finding& /*finding*/, Wording& wording) {
  const KnownCode& known = fact.code;
  wording.details.push_back(fmt::format("{} is {}. Suspected: {}", known.code.value_or(0), known.name,
                                        meaning_of_code(known.name).suspected));
}

void word(const BrokenBelow& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("Repair {} first: this layer may depend on it.", name_of(fact.layer)));
}

void word(const DriversLeftOut& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The layers above OpenCL were tested without {}.", listed(fact.labels));
}

void word(const ForbiddenGpu& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("You may not open {}, so no driver can use that GPU.", fact.device_file);
}

void word(const AllWorks& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "No driver or library that was tested has a fault.";
  wording.advice = "If results still differ, use `whydiff kernel` for a kernel or `whydiff run` for a model.";
}

void word(const RegisteredDrivers& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("{} in {}", counted(fact.count, "driver"), fact.place);
}

void word(const ListedPlatforms& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = "lists " + counted(fact.count, "platform");
}

void word(const ListedDrivers& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = counted(fact.count, "driver");
}

void word(const PartFailure& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = (fact.is_absent ? "no such device, so " : "") + symptom_text(fact.failure);
}

void word(const Unused& fact, const Finding& /*finding*/, Wording& wording) { wording.summary = text_of(fact.reason); }

}  // namespace whydiff::doctor_facts
