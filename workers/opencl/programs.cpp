#include "opencl/verbs.h"

namespace whydiff::worker::opencl {

std::vector<std::size_t> sizes_in(const Message& request, const std::string& key) {
  std::vector<std::size_t> sizes;
  for (int axis = 0; request.settings.contains(key + std::to_string(axis)); ++axis) {
    sizes.push_back(std::stoull(setting(request, key + std::to_string(axis))));
  }
  return sizes;
}

Message create_context(State& state, const Message& request) {
  cl_device_id device = state.devices.at(std::stoul(setting(request, "device")));
  state.device = device;
  state.context = created(table_of(device).clCreateContext, "clCreateContext", nullptr, 1, &device, nullptr, nullptr);
  state.queue = table_of(state.context).clCreateCommandQueue != nullptr
                    ? CL_CREATE(clCreateCommandQueue, state.context, device, 0)
                    : CL_CREATE(clCreateCommandQueueWithProperties, state.context, device, nullptr);
  return {};
}

Message build_program(State& state, const Message& request) {
  const std::string source = setting(request, "source");
  const char* text = source.c_str();
  const std::size_t length = source.size();
  cl_program program = CL_CREATE(clCreateProgramWithSource, state.context, 1, &text, &length);
  const cl_icd_dispatch& api = table_of(program);
  const cl_int status = required(api.clBuildProgram, "clBuildProgram")(
      program, 1, &state.device, setting(request, "options").c_str(), nullptr, nullptr);
  const std::string log = api.clGetProgramBuildInfo == nullptr ? "" : text_from([&](auto... rest) {
    return api.clGetProgramBuildInfo(program, state.device, CL_PROGRAM_BUILD_LOG, rest...);
  });
  if (status != CL_SUCCESS) throw Refusal("clBuildProgram", status, log);
  state.programs.push_back(program);
  return {"", {{"program", std::to_string(state.programs.size() - 1)}, {"log", log}}};
}

/// Each tensor of the request is an argument, whose name says how it is passed.
Message run_kernel(State& state, const Message& request) {
  cl_program program = state.programs.at(std::stoul(setting(request, "program")));
  const Kernel kernel(CL_CREATE(clCreateKernel, program, setting(request, "kernel").c_str()));
  std::vector<std::vector<char>> contents(request.tensors.size());
  std::vector<Buffer> buffers(request.tensors.size());
  for (cl_uint i = 0; i < request.tensors.size(); ++i) {
    const TensorRecord& argument = request.tensors[i];
    contents[i].resize(argument.bytes);
    read_tensor(argument, contents[i].data());
    if (argument.name == "value" || argument.name == "local") {
      CL_CALL(clSetKernelArg, kernel.get(), i, argument.bytes, argument.name == "value" ? contents[i].data() : nullptr);
      continue;
    }
    cl_mem buffer = CL_CREATE(clCreateBuffer, state.context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, argument.bytes,
                              contents[i].data());
    buffers[i].reset(buffer);
    CL_CALL(clSetKernelArg, kernel.get(), i, sizeof(cl_mem), &buffer);
  }
  const std::vector<std::size_t> global = sizes_in(request, "global");
  const std::vector<std::size_t> local = sizes_in(request, "local");
  CL_CALL(clEnqueueNDRangeKernel, state.queue, kernel.get(), global.size(), nullptr, global.data(),
          local.empty() ? nullptr : local.data(), 0, nullptr, nullptr);
  CL_CALL(clFinish, state.queue);

  Message reply;
  for (std::size_t i = 0; i < request.tensors.size(); ++i) {
    if (request.tensors[i].name != "output") continue;
    CL_CALL(clEnqueueReadBuffer, state.queue, buffers[i].get(), CL_TRUE, 0, contents[i].size(), contents[i].data(), 0,
            nullptr, nullptr);
    reply.tensors.push_back(append_tensor({request.tensors[i], contents[i].data()}));
  }
  return reply;
}

}  // namespace whydiff::worker::opencl
