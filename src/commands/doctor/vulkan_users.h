#pragma once

#include <vector>

#include "findings/vulkan_device.h"

namespace whydiff {

/// Sets what llama.cpp's Vulkan backend and Dawn, the WebGPU of ONNX Runtime and Chrome, will make of each device.
/// The devices are in the loader's order.
void predict_uses(std::vector<VulkanDevice>& devices, VulkanVersion loader);

}  // namespace whydiff
