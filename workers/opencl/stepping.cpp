#include "opencl/stepping.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>

#include "opencl/verbs.h"

namespace whydiff::worker::opencl {
namespace {

/// Each buffer is followed by these words, so that a kernel that writes past its end is seen and harms nothing.
constexpr std::size_t kGuardWords = 4096;
/// Harmless if it is read: a tiny float, and a valid index.
constexpr std::uint32_t kGuardWord = 1;
/// Longer queues are no faster.
constexpr std::int64_t kMostQueued = 256;

/// One argument of a bound kernel.
struct Slot {
  std::size_t bytes = 0;
  /// Null for a value or local memory.
  Buffer buffer;
  /// The argument whose buffer it trades for its own after each step, or -1.
  int partner = -1;
  bool is_result = false;
};

struct Binding {
  Kernel kernel;
  std::vector<std::size_t> global;
  std::vector<std::size_t> local;
  std::vector<Slot> slots;
};

std::vector<Binding>& bindings() {
  static std::vector<Binding> all;
  return all;
}

std::int64_t number(const Message& request, const std::string& key) { return std::stoll(setting(request, key)); }

Kernel kernel_of(State& state, const Message& request) {
  cl_program program = state.programs.at(number(request, "program"));
  return Kernel(CL_CREATE(clCreateKernel, program, setting(request, "kernel").c_str()));
}

/// Replies with `kernels`, and if the kernel is among them with its work-group sizes and its parameters.
Message describe(State& state, const Message& request) {
  cl_program program = state.programs.at(number(request, "program"));
  Message reply;
  reply.settings["kernels"] = text_from([&](auto... rest) {
    return required(table_of(program).clGetProgramInfo, "clGetProgramInfo")(program, CL_PROGRAM_KERNEL_NAMES, rest...);
  });
  Kernel kernel;
  try {
    kernel = kernel_of(state, request);
  } catch (const Refusal& refusal) {
    if (refusal.code == CL_INVALID_KERNEL_NAME) return reply;
    throw;
  }
  cl_uint count = 0;
  CL_CALL(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
  reply.settings["count"] = std::to_string(count);
  std::array<std::size_t, 3> group{};
  CL_CALL(clGetKernelWorkGroupInfo, kernel.get(), state.device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group,
          group.data(), nullptr);
  for (const std::size_t extent : group) reply.names.push_back(std::to_string(extent));

  const auto ask = table_of(kernel.get()).clGetKernelArgInfo;
  for (cl_uint i = 0; i < count && ask != nullptr; ++i) {
    cl_kernel_arg_address_qualifier space = 0;
    if (ask(kernel.get(), i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, nullptr) != CL_SUCCESS) break;
    const std::string prefix = std::to_string(i) + ".";
    reply.settings[prefix + "space"] = space == CL_KERNEL_ARG_ADDRESS_LOCAL     ? "local"
                                       : space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? "value"
                                                                                : "buffer";
    reply.settings[prefix + "type"] =
        text_from([&](auto... rest) { return ask(kernel.get(), i, CL_KERNEL_ARG_TYPE_NAME, rest...); });
    reply.settings[prefix + "name"] =
        text_from([&](auto... rest) { return ask(kernel.get(), i, CL_KERNEL_ARG_NAME, rest...); });
  }
  return reply;
}

void pass_buffer(const Binding& binding, cl_uint index) {
  cl_mem buffer = binding.slots[index].buffer.get();
  CL_CALL(clSetKernelArg, binding.kernel.get(), index, sizeof(cl_mem), &buffer);
}

/// Some drivers abort in the launch instead of refusing it.
void require_local_memory(const State& state, const Message& request) {
  cl_ulong room = 0;
  CL_CALL(clGetDeviceInfo, state.device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof room, &room, nullptr);
  cl_ulong wanted = 0;
  for (const TensorRecord& argument : request.tensors) wanted += argument.name == "local" ? argument.bytes : 0;
  if (wanted <= room) return;
  throw std::runtime_error("they need " + std::to_string(wanted) + " bytes of local memory, and it has " +
                           std::to_string(room) + ". Lower `local`");
}

/// Each record is an argument with no content yet: a `value`, `local` memory, a `buffer` or a `result`.
Message bind(State& state, const Message& request) {
  require_local_memory(state, request);
  Binding binding{kernel_of(state, request), sizes_in(request, "global"), sizes_in(request, "local")};
  for (cl_uint i = 0; i < request.tensors.size(); ++i) {
    const TensorRecord& argument = request.tensors[i];
    Slot& slot = binding.slots.emplace_back();
    slot.bytes = argument.bytes;
    slot.is_result = argument.name == "result";
    const std::string partner = setting(request, "partner" + std::to_string(i));
    if (!partner.empty()) slot.partner = std::stoi(partner);
    if (argument.name == "local") CL_CALL(clSetKernelArg, binding.kernel.get(), i, slot.bytes, nullptr);
    if (argument.name == "local" || argument.name == "value") continue;
    const std::vector<std::uint32_t> guard(kGuardWords, kGuardWord);
    const std::size_t guard_bytes = guard.size() * sizeof guard[0];
    slot.buffer.reset(CL_CREATE(clCreateBuffer, state.context, CL_MEM_READ_WRITE, slot.bytes + guard_bytes, nullptr));
    CL_CALL(clEnqueueWriteBuffer, state.queue, slot.buffer.get(), CL_TRUE, slot.bytes, guard_bytes, guard.data(), 0,
            nullptr, nullptr);
    pass_buffer(binding, i);
  }
  bindings().push_back(std::move(binding));
  return {"", {{"binding", std::to_string(bindings().size() - 1)}}};
}

/// The first argument whose guard has changed, or -1.
int overrun_argument(State& state, const Binding& binding) {
  std::vector<std::uint32_t> guard(kGuardWords);
  for (std::size_t i = 0; i < binding.slots.size(); ++i) {
    const Slot& slot = binding.slots[i];
    if (!slot.buffer) continue;
    CL_CALL(clEnqueueReadBuffer, state.queue, slot.buffer.get(), CL_TRUE, slot.bytes, guard.size() * sizeof guard[0],
            guard.data(), 0, nullptr, nullptr);
    if (std::ranges::count(guard, kGuardWord) != kGuardWords) return static_cast<int>(i);
  }
  return -1;
}

/// What an argument is set to before a launch.
struct Upload {
  cl_uint index = 0;
  /// Before launch 0 only.
  bool once = false;
  /// One content for every launch, or one for each.
  std::vector<char> contents;
};

void upload(State& state, const Binding& binding, const Upload& what, std::int64_t launch) {
  const Slot& slot = binding.slots.at(what.index);
  const char* content = what.contents.data() + (what.contents.size() > slot.bytes ? launch * slot.bytes : 0);
  if (slot.buffer) {
    CL_CALL(clEnqueueWriteBuffer, state.queue, slot.buffer.get(), CL_FALSE, 0, slot.bytes, content, 0, nullptr,
            nullptr);
  } else {
    CL_CALL(clSetKernelArg, binding.kernel.get(), what.index, slot.bytes, content);
  }
}

void trade_buffers(Binding& binding) {
  for (cl_uint i = 0; i < binding.slots.size(); ++i) {
    const int partner = binding.slots[i].partner;
    if (partner < 0) continue;
    std::swap(binding.slots[i].buffer, binding.slots.at(partner).buffer);
    pass_buffer(binding, i);
    pass_buffer(binding, partner);
  }
}

/// Runs launches `first` to `count` - 1, but stops after about `seconds`, so that a long run is no hang. The records
/// are uploads, named by their argument, and `names` lists the launches whose results are wanted. Replies with
/// `reached`, and with each result argument's contents after those launches.
Message launch(State& state, const Message& request) {
  Binding& binding = bindings().at(number(request, "binding"));
  const std::int64_t count = number(request, "count");
  const bool trades = !setting(request, "trade").empty();
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(std::stod(setting(request, "seconds")));
  std::int64_t next = number(request, "first");

  std::vector<Upload> uploads;
  for (const TensorRecord& record : request.tensors) {
    Upload what{static_cast<cl_uint>(std::stoul(record.name)), request.settings.contains("once" + record.name)};
    if (what.once && next > 0) continue;
    what.contents.resize(record.bytes);
    read_tensor(record, what.contents.data());
    uploads.push_back(std::move(what));
  }
  std::vector<std::vector<char>> results(binding.slots.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (binding.slots[i].is_result) results[i].resize(binding.slots[i].bytes * request.names.size());
  }
  // The queue must let go of these vectors before an exception frees them.
  const std::shared_ptr<void> drain(nullptr, [&](void*) { table_of(state.queue).clFinish(state.queue); });

  std::size_t recorded = 0;
  for (std::int64_t queued = 1; next < count; queued = std::min(2 * queued, kMostQueued)) {
    for (const std::int64_t end = std::min(next + queued, count); next < end; ++next) {
      for (const Upload& what : uploads) {
        if (!what.once || next == 0) upload(state, binding, what, next);
      }
      CL_CALL(clEnqueueNDRangeKernel, state.queue, binding.kernel.get(), binding.global.size(), nullptr,
              binding.global.data(), binding.local.empty() ? nullptr : binding.local.data(), 0, nullptr, nullptr);
      if (recorded < request.names.size() && std::stoll(request.names[recorded]) == next) {
        for (std::size_t i = 0; i < results.size(); ++i) {
          const Slot& slot = binding.slots[i];
          if (!slot.is_result) continue;
          CL_CALL(clEnqueueReadBuffer, state.queue, slot.buffer.get(), CL_FALSE, 0, slot.bytes,
                  results[i].data() + recorded * slot.bytes, 0, nullptr, nullptr);
        }
        ++recorded;
      }
      if (trades) trade_buffers(binding);
    }
    CL_CALL(clFinish, state.queue);
    if (std::chrono::steady_clock::now() > deadline) break;
  }

  Message reply{"", {{"reached", std::to_string(next)}}};
  if (!setting(request, "guard").empty()) reply.settings["overrun"] = std::to_string(overrun_argument(state, binding));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!binding.slots[i].is_result) continue;
    TensorRecord record{std::to_string(i)};
    record.bytes = static_cast<std::int64_t>(recorded * binding.slots[i].bytes);
    reply.tensors.push_back(append_tensor({record, results[i].data()}));
  }
  return reply;
}

}  // namespace

Message answer_stepping(State& state, const Message& request) {
  if (request.verb == "describe") return describe(state, request);
  if (request.verb == "bind") return bind(state, request);
  if (request.verb == "launch") return launch(state, request);
  if (request.verb != "enter") throw std::runtime_error("the worker cannot " + request.verb);
  // Compilers split their options at spaces, so the only folder that -I can always name is the current one.
  std::filesystem::current_path(setting(request, "folder"));
  return {};
}

}  // namespace whydiff::worker::opencl
