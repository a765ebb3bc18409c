#include "opencl/verbs.h"

namespace whydiff::worker::opencl {
namespace {

Message registered(State& state, void* list_platforms, const std::string& path) {
  state.drivers.push_back(reinterpret_cast<cl_api_clGetPlatformIDs>(list_platforms));
  return {"", {{"driver", std::to_string(state.drivers.size() - 1)}, {"path", path}}};
}

cl_icd_dispatch functions_of(const Library& loader) {
  cl_icd_dispatch table{};
#define TAKE(function) table.function = reinterpret_cast<decltype(table.function)>(loader.find<void>(#function))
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

Message load_driver(State& state, const Message& request) {
  // A driver may have undefined functions that it never calls, which some loaders allow.
  const Library library(setting(request, "library"),
                        setting(request, "bind_now").empty() ? Library::Binding::lazy : Library::Binding::at_once);
  auto* find = library.find<void*(const char*)>("clGetExtensionFunctionAddress");
  const auto found = [&](const char* name) { return find == nullptr ? nullptr : find(name); };
  void* offered = found("clIcdGetPlatformIDsKHR");
  void* entry = offered != nullptr ? offered : library.find<void>("clIcdGetPlatformIDsKHR");
  if (entry == nullptr) throw std::runtime_error("it has no function clIcdGetPlatformIDsKHR");
  Message reply = registered(state, entry, library.path());
  if (find == nullptr) reply.names.emplace_back("clGetExtensionFunctionAddress");
  if (offered == nullptr) reply.names.emplace_back("clIcdGetPlatformIDsKHR");
  if (found("clGetPlatformInfo") == nullptr && library.find<void>("clGetPlatformInfo") == nullptr)
    reply.names.emplace_back("clGetPlatformInfo");
  return reply;
}

Message load_loader(State& state, const Message& request) {
  const std::optional<Library> preloaded = Library::preloaded_with("clGetPlatformIDs");
  const Library loader = preloaded ? *preloaded : Library(setting(request, "library"), Library::Binding::as_linked);
  void* entry = loader.find<void>("clGetPlatformIDs");
  if (entry == nullptr) throw std::runtime_error("it has no function clGetPlatformIDs");
  loader_functions = functions_of(loader);
  state.has_dispatch_tables = !setting(request, "has_drivers").empty();
  return registered(state, entry, library_with(entry));
}

}  // namespace whydiff::worker::opencl
