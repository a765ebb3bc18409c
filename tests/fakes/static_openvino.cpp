// Made to depend on the library REAL_OPENVINO, this is that one with every device a CPU that takes only static shapes.

#include <dlfcn.h>

#include <cstddef>
#include <cstdlib>

extern "C" int ov_core_compile_model(void* core, void* model, const char* /*device*/, std::size_t /*words*/,
                                     void** compiled, ...) {
  void* real = dlopen(std::getenv("REAL_OPENVINO"), RTLD_NOW);
  if (reinterpret_cast<bool (*)(void*)>(dlsym(real, "ov_model_is_dynamic"))(model)) return -1;
  auto* compile = reinterpret_cast<decltype(&ov_core_compile_model)>(dlsym(real, "ov_core_compile_model"));
  return compile(core, model, "CPU", 2, compiled, "INFERENCE_PRECISION_HINT", "f32");
}
