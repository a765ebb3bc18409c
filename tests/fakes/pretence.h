#pragma once

// Makes a real ONNX Runtime pass for one with other hardware, as the environment says.

#include <onnxruntime_c_api.h>

/// DEVICE_TYPE is what every device then calls itself. With STATIC_ONLY, the Azure provider is said to run models with
/// static inputs and outputs, and to leave others to the CPU, or to refuse them if that is "refuse". With NVIDIA_LOG,
/// there are providers for CUDA and TensorRT that only load their libraries, and note that in this file.
void pretend(const OrtApi& real, OrtApi& api);
