#pragma once

#include "findings/doctor_results.h"
#include "render/sections.h"

namespace whydiff {

/// `doctor`'s tables of Vulkan's devices, and of what they claim.
void add_vulkan_text(const DoctorResults& doctor, const TextStyle& style, Page& page);

}  // namespace whydiff
