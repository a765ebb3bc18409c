#pragma once

#include "findings/facts/loaders.h"
#include "render/wording/wording.h"

namespace whydiff::doctor_facts {

// icd_loader.cpp
void word(const HiddenDriver& fact, const Finding& finding, Wording& wording);
void word(const LatentConflict& fact, const Finding& finding, Wording& wording);
void word(const NoOpenclLoader& fact, const Finding& finding, Wording& wording);
void word(const OtherLoader& fact, const Finding& finding, Wording& wording);

/// Adds the evidence, and gives "A=1 B=2" as a shell takes it.
std::string add_remedy(const TriedRemedy& remedy, Wording& wording);

// vulkan.cpp
void word(const BrokenManifest& fact, const Finding& finding, Wording& wording);
void word(const VulkanDriverFailure& fact, const Finding& finding, Wording& wording);
void word(const BrokenVulkanLayer& fact, const Finding& finding, Wording& wording);
void word(const HiddenVulkanDriver& fact, const Finding& finding, Wording& wording);
void word(const NoVulkanGpu& fact, const Finding& finding, Wording& wording);
void word(const ForbiddenVulkanGpu& fact, const Finding& finding, Wording& wording);

/// What each program will make of the device at this position.
std::string llama_cpp_text(const VulkanDevice& device, std::size_t position);
std::string webgpu_text(const VulkanDevice& device);

}  // namespace whydiff::doctor_facts
