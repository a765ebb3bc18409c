// The real ONNX Runtime named by REAL_ONNXRUNTIME, with the fault named by FAULT put into Run.

#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

const OrtApiBase* real_base() {
  static const auto* base = reinterpret_cast<decltype(&OrtGetApiBase)>(
      dlsym(dlopen(std::getenv("REAL_ONNXRUNTIME"), RTLD_NOW | RTLD_DEEPBIND), "OrtGetApiBase"))();
  return base;
}

const OrtApi& real() { return *real_base()->GetApi(ORT_API_VERSION); }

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
  ++calls;
  for (size_t i = 0; fault == "unsteady" && status == nullptr && i < output_count; ++i) {
    void* data = nullptr;
    status = real().GetTensorMutableData(outputs[i], &data);
    if (std::string_view(output_names[i]) != "before") static_cast<float*>(data)[0] += static_cast<float>(calls);
  }
  return status;
}

const OrtApi* faulty_api(uint32_t /*version*/) noexcept {
  static OrtApi api = real();
  api.Run = run;
  return &api;
}

}  // namespace

const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase base{faulty_api, real_base()->GetVersionString};
  return &base;
}
