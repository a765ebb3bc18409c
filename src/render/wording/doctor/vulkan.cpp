#include <fmt/core.h>

#include <filesystem>

#include "render/wording/doctor/failures.h"
#include "render/wording/doctor/loader_words.h"

namespace whydiff::doctor_facts {
namespace {

using Use = VulkanUse::Kind;

std::string label_of(const VulkanManifest& manifest) {
  return std::filesystem::path(manifest.path).filename().string();
}

void add_manifest(const VulkanManifest& manifest, Wording& wording) {
  wording.evidence.push_back({"driver", label_of(manifest)});
  wording.evidence.push_back({"manifest", manifest.path});
}

std::string removal_of(const VulkanManifest& manifest) {
  return manifest.variable.empty() ? fmt::format("move {} out of its folder", manifest.path)
                                   : fmt::format("take it out of {}", manifest.variable);
}

/// The name for scripts, and what completes "The manifest ...".
std::pair<std::string, std::string> words_for(ManifestProblem problem) {
  switch (problem) {
    case ManifestProblem::absent: return {"absent", "does not exist"};
    case ManifestProblem::unreadable: return {"unreadable", "cannot be read"};
    case ManifestProblem::not_json: return {"not-json", "is not a JSON object in UTF-8"};
    case ManifestProblem::no_format_version: return {"no-format-version", "has no file_format_version"};
    case ManifestProblem::no_library: return {"no-library", "has no ICD.library_path"};
    case ManifestProblem::no_api_version: break;
  }
  return {"no-api-version", "has no ICD.api_version"};
}

/// `request` makes the program take a software device.
std::string use_text(const VulkanUse& use, std::string_view least_version, std::string_view request) {
  const char* precision = use.f16 ? "with f16" : "without f16";
  switch (use.kind) {
    case Use::used: return fmt::format("can use it, {}", precision);
    case Use::software: return fmt::format("skips software devices; with {} it can use it, {}", request, precision);
    case Use::one_of_several: return fmt::format("uses this GPU through one of its drivers; this one {}", precision);
    case Use::passed_over: return fmt::format("prefers another device; with {} it can use it, {}", request, precision);
    case Use::old_loader: return fmt::format("refuses the loader, which is older than Vulkan {}", least_version);
    case Use::old_device: return fmt::format("refuses it, since it is older than Vulkan {}", least_version);
    case Use::missing_features: break;
  }
  return "refuses it, since it lacks " + listed(use.missing, 3);
}

}  // namespace

void word(const BrokenManifest& fact, const Finding& /*finding*/, Wording& wording) {
  const VulkanManifest& manifest = fact.manifest;
  const auto [name, words] = words_for(*manifest.problem);
  wording.summary = fmt::format("The Vulkan manifest {}{} {}.", manifest.path,
                                manifest.variable.empty() ? "" : ", which " + manifest.variable + " names,", words);
  wording.advice = fmt::format("{}, or {}.",
                               manifest.problem == ManifestProblem::absent && !manifest.variable.empty()
                                   ? "Correct the path"
                                   : "Install the driver's package again",
                               removal_of(manifest));
  add_layer(Layer::vulkan, wording);
  add_manifest(manifest, wording);
  wording.evidence.push_back({"reason", name});
}

void word(const VulkanDriverFailure& fact, const Finding& finding, Wording& wording) {
  const std::string label = "Vulkan's " + label_of(fact.manifest);
  add_failure(fact.failure, Layer::vulkan, fact.device ? fmt::format("{} ({})", *fact.device, label) : label,
              fact.manifest.library, wording);
  if (fact.device) wording.evidence.push_back({"device", *fact.device});
  add_manifest(fact.manifest, wording);
  wording.advice = finding.cause == Cause::hang
                       ? "If the machine is only busy, raise --timeout. Else check the kernel's log (dmesg)."
                       : "Update this driver, or report this to its makers.";
  if (const auto* problem = std::get_if<LoadProblem>(&fact.failure.symptom)) add_load_problem(*problem, wording);
  if (!fact.device && fact.failure.ended_worker())
    wording.details.emplace_back("The loader asks every driver, so this affects every Vulkan program.");
  if (const std::string variables = add_remedy(fact.remedy, wording); !variables.empty())
    wording.details.push_back(fmt::format("Tried: with {}, the loader lists the other devices.", variables));
  wording.advice += fmt::format(" To work without it, {}.", removal_of(fact.manifest));
}

void word(const BrokenVulkanLayer& fact, const Finding& /*finding*/, Wording& wording) {
  add_failure(fact.failure, Layer::vulkan, "With its implicit layers, Vulkan", "", wording);
  const std::string variables = add_remedy(fact.remedy, wording);
  wording.details.push_back(fmt::format("Confirmed: with {}, it works.", variables));
  wording.advice = fmt::format(
      "Set {}, or remove the overlay or tool that brought the layer. VK_LOADER_DEBUG=layer shows which are loaded.",
      variables);
}

void word(const HiddenVulkanDriver& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Vulkan's {} has a device, but the loader {} does not look in its folder.",
                                label_of(fact.manifest), fact.loader);
  add_layer(Layer::vulkan, wording);
  add_manifest(fact.manifest, wording);
  wording.evidence.push_back({"loader", fact.loader});
  const std::string variables = add_remedy(fact.remedy, wording);
  wording.details.push_back(fmt::format("Confirmed: with {}, it lists {}.", variables, listed(fact.devices)));
  wording.advice = fmt::format("If you want that device, set {}.", variables);
}

void word(const NoVulkanGpu& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fact.software.empty()
                        ? "Vulkan has drivers, and none lists a device."
                        : fmt::format("Vulkan has only software, which runs on the CPU: {}.", listed(fact.software));
  if (fact.has_gpu) wording.details.emplace_back("This machine has a GPU, which the loader does not list.");
  if (!fact.variable.empty()) {
    wording.advice = fmt::format("{} chooses the drivers. If you expected a GPU, unset it.", fact.variable);
  } else if (fact.has_gpu) {
    wording.advice =
        "To use it, install its Vulkan driver: mesa-vulkan-drivers for AMD and Intel, or NVIDIA's with its "
        "graphics libraries. In a container, pass the device in.";
  } else {
    wording.advice = "Nothing, unless you expected a GPU. In a container or virtual machine, pass it in.";
  }
  add_layer(Layer::vulkan, wording);
}

void word(const ForbiddenVulkanGpu& fact, const Finding& /*finding*/, Wording& wording) {
  add_unreachable_gpu(fact.gpu, "The GPU's Vulkan driver", wording);
  add_layer(Layer::vulkan, wording);
}

std::string llama_cpp_text(const VulkanDevice& device, std::size_t position) {
  return use_text(device.llama_cpp, "1.2", fmt::format("GGML_VK_VISIBLE_DEVICES={}", position));
}

std::string webgpu_text(const VulkanDevice& device) {
  return use_text(device.webgpu, "1.1", "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1");
}

}  // namespace whydiff::doctor_facts
