#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

/// The worker calls the installed loader, or is its own: every OpenCL object begins with a pointer to its driver's
/// table of functions.
namespace whydiff::worker::opencl {

/// A call returned an error code. It reaches whydiff as an OpenclError.
struct Refusal : std::runtime_error {
  Refusal(const char* function, cl_int status, std::string compiler_log = "")
      : std::runtime_error(function), code(status), log(std::move(compiler_log)) {}

  cl_int code;
  std::string log;
};

inline void check(cl_int status, const char* function) {
  if (status != CL_SUCCESS) throw Refusal(function, status);
}

/// Once the installed loader is loaded, every call goes through it.
inline std::optional<cl_icd_dispatch> loader_functions;

inline const cl_icd_dispatch& drivers_table_of(const void* object) {
  const auto* table = object == nullptr ? nullptr : *static_cast<const cl_icd_dispatch* const*>(object);
  if (table == nullptr) throw std::runtime_error("the driver returned an object that has no dispatch table");
  return *table;
}

inline const cl_icd_dispatch& table_of(const void* object) {
  return loader_functions ? *loader_functions : drivers_table_of(object);
}

template <typename Function>
Function* required(Function* function, const char* name) {
  if (function == nullptr) throw std::runtime_error(std::string("the driver's dispatch table has no ") + name);
  return function;
}

template <typename Function, typename... Arguments>
auto created(Function* function, const char* name, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* object = required(function, name)(arguments..., &status);
  check(status, name);
  if (object == nullptr) throw std::runtime_error(std::string(name) + " reported success but returned nothing");
  return object;
}

/// Calls a function that returns a status, and throws a Refusal unless it succeeds: CL_CALL(clFinish, queue).
#define CL_CALL(function, object, ...) \
  check(required(table_of(object).function, #function)(object __VA_OPT__(, ) __VA_ARGS__), #function)
/// Likewise for one that returns an object. Leave out its last argument, the status.
#define CL_CREATE(function, object, ...) created(table_of(object).function, #function, object, __VA_ARGS__)

/// The answer of a clGet*Info call that gives text, or "" if it fails. `ask` takes its last three arguments.
template <typename Ask>
std::string text_from(Ask ask) {
  // A driver that never sets the size still gets room for its answer.
  constexpr std::size_t kLeastBytes = 1024;
  constexpr std::size_t kMostBytes = std::size_t{1} << 24;
  std::size_t size = 0;
  if (ask(0, nullptr, &size) != CL_SUCCESS || size > kMostBytes) return "";
  std::string text(size + kLeastBytes, '\0');
  if (ask(text.size() - 1, text.data(), nullptr) != CL_SUCCESS) return "";
  text.resize(text.find('\0'));
  return text;
}

struct Release {
  void operator()(cl_mem buffer) const {
    if (auto* release = table_of(buffer).clReleaseMemObject) release(buffer);
  }
  void operator()(cl_kernel kernel) const {
    if (auto* release = table_of(kernel).clReleaseKernel) release(kernel);
  }
};
using Buffer = std::unique_ptr<std::remove_pointer_t<cl_mem>, Release>;
using Kernel = std::unique_ptr<std::remove_pointer_t<cl_kernel>, Release>;

/// What the worker holds. Messages name these things by their positions here.
struct State {
  /// Each driver's function that lists its platforms.
  std::vector<cl_api_clGetPlatformIDs> drivers;
  /// The objects of an implementation that takes the loader's place need not have any.
  bool has_dispatch_tables = true;
  std::vector<cl_platform_id> platforms;
  std::vector<cl_device_id> devices;
  /// Those of the last `context` request. The queue is in order.
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  std::vector<cl_program> programs;
};

}  // namespace whydiff::worker::opencl
