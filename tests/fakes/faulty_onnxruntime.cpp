// The real ONNX Runtime named by REAL_ONNXRUNTIME, with the fault named by FAULT put into Run.

#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <string_view>

#include "pretence.h"

namespace {

const OrtApiBase* real_base() {
  static const auto* base = reinterpret_cast<decltype(&OrtGetApiBase)>(
      dlsym(dlopen(std::getenv("REAL_ONNXRUNTIME"), RTLD_NOW | RTLD_DEEPBIND), "OrtGetApiBase"))();
  return base;
}

const OrtApi& real() { return *real_base()->GetApi(ORT_API_VERSION); }

/// After those of a soak's baseline.
constexpr int kLateCall = 30;
/// The last value of this size that was released.
std::array<char, 256> freed;

void release(OrtValue* value) noexcept {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  size_t count = 0;
  void* data = nullptr;
  if (real().GetTensorTypeAndShape(value, &info) == nullptr &&
      real().GetTensorShapeElementCount(info, &count) == nullptr && count * sizeof(float) == freed.size() &&
      real().GetTensorMutableData(value, &data) == nullptr) {
    std::memcpy(freed.data(), data, freed.size());
  }
  real().ReleaseTensorTypeAndShapeInfo(info);
  real().ReleaseValue(value);
}

bool has_one_thread = false;

OrtStatus* set_threads(OrtSessionOptions* options, int count) noexcept {
  has_one_thread = count == 1;
  return real().SetIntraOpNumThreads(options, count);
}

/// What a fault makes of the first value of a result.
float spoiled(std::string_view fault, float value, int call, const char* name) {
  static std::map<std::string, float> kept;
  if (fault == "unsteady") return value + static_cast<float>(call);
  if (fault == "race" && !has_one_thread) return value + static_cast<float>(std::random_device()() % 100000);
  return fault == "stale" ? kept.emplace(name, value).first->second : value;
}

OrtStatus* run(OrtSession* session, const OrtRunOptions* options, const char* const* input_names,
               const OrtValue* const* inputs, size_t input_count, const char* const* output_names, size_t output_count,
               OrtValue** outputs) noexcept {
  static int calls = 0;
  const std::string_view fault = std::getenv("FAULT");
  std::puts("driver says \033[2J hello");
  std::fflush(stdout);
  if (fault == "crash") std::raise(SIGSEGV);
  if (fault == "exit") _exit(0);
  if (fault == "hang") {
    // A child of its own, which must not outlive the worker.
    fork();
    for (;;) pause();
  }
  OrtStatus* status =
      real().Run(session, options, input_names, inputs, input_count, output_names, output_count, outputs);
  if (++calls == kLateCall && fault == "refuse") return real().CreateStatus(ORT_FAIL, "device lost");
  if (calls == kLateCall && fault == "skip") {
    // As if the kernel had not run: the output holds whatever the last one's memory did when it was freed.
    void* data = nullptr;
    status = real().GetTensorMutableData(outputs[0], &data);
    std::memcpy(data, freed.data(), freed.size());
  }
  const bool spoils = fault == "unsteady" || fault == "race" || fault == "stale";
  for (size_t i = 0; spoils && status == nullptr && i < output_count; ++i) {
    void* data = nullptr;
    status = real().GetTensorMutableData(outputs[i], &data);
    float& first = *static_cast<float*>(data);
    if (std::string_view(output_names[i]) != "before") first = spoiled(fault, first, calls, output_names[i]);
  }
  return status;
}

OrtLoggingFunction host_logger = nullptr;

/// The CPU's wheel has no provider that takes a part of a model. These lines are in the form that a real one's have.
void log_split(void* state, OrtLoggingLevel level, const char* category, const char* logger, const char* location,
               const char* message) {
  if (std::strstr(message, "All nodes placed") == nullptr)
    return host_logger(state, level, category, logger, location, message);
  for (const char* line : {" Node(s) placed on [AzureExecutionProvider]. Number of nodes: 2",
                           "  Azure_1_0 (AzureExecutionProvider_Azure_1_0_0)", "  MemcpyToHost (Memcpy)",
                           " Node(s) placed on [CPUExecutionProvider]. Number of nodes: 1", "  Neg (last (of all))"}) {
    host_logger(state, level, category, logger, location, line);
  }
}

OrtStatus* create_split(OrtLoggingFunction logger, void* state, OrtLoggingLevel level, const char* name,
                        OrtEnv** environment) noexcept {
  host_logger = logger;
  return real().CreateEnvWithCustomLogger(log_split, state, level, name, environment);
}

const OrtApi* faulty_api(uint32_t /*version*/) noexcept {
  static OrtApi api = real();
  api.Run = run;
  api.SetIntraOpNumThreads = set_threads;
  if (std::string_view(std::getenv("FAULT")) == "skip") api.ReleaseValue = release;
  if (std::string_view(std::getenv("FAULT")) == "split") api.CreateEnvWithCustomLogger = create_split;
  pretend(real(), api);
  return &api;
}

const char* version() noexcept {
  const char* claimed = std::getenv("CLAIMED_VERSION");
  return claimed != nullptr ? claimed : real_base()->GetVersionString();
}

}  // namespace

const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase base{faulty_api, version};
  return &base;
}
