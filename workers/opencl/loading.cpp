#include <dlfcn.h>
#include <link.h>

#include "opencl/verbs.h"

namespace whydiff::worker::opencl {
namespace {

void* open_library(const Message& request, int flags) {
  void* library = dlopen(setting(request, "library").c_str(), flags);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

Message registered(State& state, void* list_platforms, const std::string& path) {
  state.drivers.push_back(reinterpret_cast<cl_api_clGetPlatformIDs>(list_platforms));
  return {"", {{"driver", std::to_string(state.drivers.size() - 1)}, {"path", path}}};
}

cl_icd_dispatch global_functions() {
  cl_icd_dispatch table{};
#define TAKE(function) table.function = reinterpret_cast<decltype(table.function)>(dlsym(RTLD_DEFAULT, #function))
  TAKE(clBuildProgram);
  TAKE(clCreateBuffer);
  TAKE(clCreateCommandQueue);
  TAKE(clCreateCommandQueueWithProperties);
  TAKE(clCreateContext);
  TAKE(clCreateKernel);
  TAKE(clCreateProgramWithSource);
  TAKE(clEnqueueNDRangeKernel);
  TAKE(clEnqueueReadBuffer);
  TAKE(clEnqueueWriteBuffer);
  TAKE(clFinish);
  TAKE(clGetDeviceIDs);
  TAKE(clGetDeviceInfo);
  TAKE(clGetKernelArgInfo);
  TAKE(clGetKernelInfo);
  TAKE(clGetKernelWorkGroupInfo);
  TAKE(clGetPlatformInfo);
  TAKE(clGetProgramBuildInfo);
  TAKE(clGetProgramInfo);
  TAKE(clReleaseKernel);
  TAKE(clReleaseMemObject);
  TAKE(clSetKernelArg);
#undef TAKE
  return table;
}

}  // namespace

std::string library_with(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 && place.dli_fname != nullptr ? place.dli_fname : "";
}

Message load_driver(State& state, const Message& request) {
  // A driver may have undefined functions that it never calls, which some loaders allow.
  void* library = open_library(request, (setting(request, "bind_now").empty() ? RTLD_LAZY : RTLD_NOW) | RTLD_LOCAL);
  auto* find = reinterpret_cast<void* (*)(const char*)>(dlsym(library, "clGetExtensionFunctionAddress"));
  const auto found = [&](const char* name) { return find == nullptr ? nullptr : find(name); };
  void* offered = found("clIcdGetPlatformIDsKHR");
  void* entry = offered != nullptr ? offered : dlsym(library, "clIcdGetPlatformIDsKHR");
  if (entry == nullptr) throw std::runtime_error("it has no function clIcdGetPlatformIDsKHR");
  link_map* loaded = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, &loaded);
  Message reply = registered(state, entry, loaded->l_name);
  if (find == nullptr) reply.names.emplace_back("clGetExtensionFunctionAddress");
  if (offered == nullptr) reply.names.emplace_back("clIcdGetPlatformIDsKHR");
  if (found("clGetPlatformInfo") == nullptr && dlsym(library, "clGetPlatformInfo") == nullptr)
    reply.names.emplace_back("clGetPlatformInfo");
  return reply;
}

Message load_loader(State& state, const Message& request) {
  // As in a program that is linked to it, drivers see its symbols, and what LD_PRELOAD names comes first.
  if (dlsym(RTLD_DEFAULT, "clGetPlatformIDs") == nullptr) open_library(request, RTLD_LAZY | RTLD_GLOBAL);
  void* entry = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
  if (entry == nullptr) throw std::runtime_error("it has no function clGetPlatformIDs");
  loader_functions = global_functions();
  state.has_dispatch_tables = !setting(request, "has_drivers").empty();
  return registered(state, entry, library_with(entry));
}

}  // namespace whydiff::worker::opencl
