#include "pretence.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

namespace {

const OrtApi* real = nullptr;

void require(OrtStatus* status) {
  if (status != nullptr) std::abort();
}

OrtLoggingFunction host_logger = nullptr;
void* host_state = nullptr;

OrtStatus* create_environment(OrtLoggingFunction logger, void* state, OrtLoggingLevel level, const char* name,
                              OrtEnv** environment) noexcept {
  host_logger = logger;
  host_state = state;
  const auto without_placements = [](void* its_state, OrtLoggingLevel its_level, const char* category, const char* id,
                                     const char* location, const char* message) {
    if (std::strstr(message, "placed on") == nullptr)
      host_logger(its_state, its_level, category, id, location, message);
  };
  return real->CreateEnvWithCustomLogger(without_placements, state, level, name, environment);
}

template <typename Count, typename TypeOf>
bool are_static(const OrtSession* session, Count count_of, TypeOf type_of) {
  size_t count = 0;
  require(count_of(session, &count));
  bool is_static = true;
  for (size_t port = 0; port < count; ++port) {
    OrtTypeInfo* type = nullptr;
    const OrtTensorTypeAndShapeInfo* tensor = nullptr;
    size_t rank = 0;
    require(type_of(session, port, &type));
    require(real->CastTypeInfoToTensorInfo(type, &tensor));
    require(real->GetDimensionsCount(tensor, &rank));
    std::vector<int64_t> extents(rank);
    require(real->GetDimensions(tensor, extents.data(), rank));
    real->ReleaseTypeInfo(type);
    is_static = is_static && std::ranges::count(extents, -1) == 0;
  }
  return is_static;
}

OrtStatus* place(OrtStatus* status, OrtSession** session) {
  if (status != nullptr) return status;
  const bool is_static = are_static(*session, real->SessionGetInputCount, real->SessionGetInputTypeInfo) &&
                         are_static(*session, real->SessionGetOutputCount, real->SessionGetOutputTypeInfo);
  if (!is_static && std::strcmp(std::getenv("STATIC_ONLY"), "refuse") == 0) {
    return real->CreateStatus(ORT_FAIL, "dynamic shape");
  }
  const std::string line =
      std::string(" All nodes placed on [") + (is_static ? "Azure" : "CPU") + "ExecutionProvider]. Number of nodes: 1";
  host_logger(host_state, ORT_LOGGING_LEVEL_VERBOSE, "", "", "", line.c_str());
  return nullptr;
}

void take_only_static_shapes(OrtApi& api) {
  api.CreateEnvWithCustomLogger = create_environment;
  api.CreateSession = [](auto* environment, auto* path, auto* options, OrtSession** session) noexcept {
    return place(real->CreateSession(environment, path, options, session), session);
  };
  api.CreateSessionFromArray = [](auto* environment, auto* bytes, size_t size, auto* options,
                                  OrtSession** session) noexcept {
    return place(real->CreateSessionFromArray(environment, bytes, size, options, session), session);
  };
}

/// No real release has these numbers, so a machine's own libraries are never taken for them.
OrtStatus* start_provider(const char* name, const std::vector<const char*>& libraries) {
  for (const char* library : libraries) {
    if (dlopen(library, RTLD_NOW) == nullptr) return real->CreateStatus(ORT_FAIL, dlerror());
  }
  std::ofstream(std::getenv("NVIDIA_LOG"), std::ios::app) << name << '\n';
  return nullptr;
}

void offer_nvidia(OrtApi& api) {
  api.GetAvailableProviders = [](char*** names, int* count) noexcept -> OrtStatus* {
    static std::array providers{"TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"};
    *names = const_cast<char**>(providers.data());
    *count = providers.size();
    return nullptr;
  };
  const auto succeed = [](auto...) noexcept -> OrtStatus* { return nullptr; };
  api.ReleaseAvailableProviders = succeed;
  api.CreateCUDAProviderOptions = succeed;
  api.UpdateCUDAProviderOptions = succeed;
  api.CreateTensorRTProviderOptions = succeed;
  api.UpdateTensorRTProviderOptions = succeed;
  api.SessionOptionsAppendExecutionProvider_CUDA_V2 = [](auto*, auto*) noexcept {
    return start_provider("CUDA", {"libcublas.so.99", "libcudnn.so.99"});
  };
  api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = [](auto*, auto*) noexcept {
    return start_provider("Tensorrt", {"libnvinfer.so.99"});
  };
}

}  // namespace

void pretend(const OrtApi& real_api, OrtApi& api) {
  real = &real_api;
  if (std::getenv("STATIC_ONLY") != nullptr) take_only_static_shapes(api);
  if (std::getenv("NVIDIA_LOG") != nullptr) offer_nvidia(api);
#if ORT_API_VERSION >= 22
  if (std::getenv("DEVICE_TYPE") == nullptr) return;
  api.HardwareDevice_Type = [](const OrtHardwareDevice*) noexcept {
    return std::strcmp(std::getenv("DEVICE_TYPE"), "NPU") == 0 ? OrtHardwareDeviceType_NPU : OrtHardwareDeviceType_GPU;
  };
#endif
}
