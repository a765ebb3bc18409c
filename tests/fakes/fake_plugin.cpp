// A plugin of ONNX Runtime that offers nothing, or crashes if PLUGIN_CRASHES is set.

#include <csignal>
#include <cstddef>
#include <cstdlib>

extern "C" void* CreateEpFactories(const char* /*name*/, const void* /*api*/, const void* /*logger*/,
                                   void** /*factories*/, std::size_t /*room*/, std::size_t* count) {
  if (std::getenv("PLUGIN_CRASHES") != nullptr) std::raise(SIGSEGV);
  *count = 0;
  return nullptr;
}

extern "C" void* ReleaseEpFactory(void* /*factory*/) { return nullptr; }
