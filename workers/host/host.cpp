#include "host/host.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include "host/stream.h"

namespace whydiff::worker {
namespace {

/// Repeats a partial read or write. False at the end of the file or on an error.
template <typename Step>
bool transfer(std::size_t bytes, Step step) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t moved = step(done, bytes - done);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    if (moved > 0) done += moved;
  }
  return true;
}

bool receive(void* destination, std::size_t bytes) {
  return transfer(bytes, [&](std::size_t done, std::size_t left) {
    return read(protocol::kSocket, static_cast<char*>(destination) + done, left);
  });
}

std::int64_t size_of_file(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return status.st_size;
}

Message load(Runtime& runtime, const Message& request) {
  const std::int64_t length = size_of_file(protocol::kModelFile);
  if (length == 0) return runtime.load(request, {});
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED | MAP_POPULATE, protocol::kModelFile, 0);
  if (start == MAP_FAILED) throw std::runtime_error("out of memory for the model");
  const std::shared_ptr<void> mapping(start, [length](void* address) { munmap(address, length); });
  const std::string_view edited(static_cast<const char*>(start), length);
  // Runtimes look in the current folder for the external weights of a model in memory.
  const std::filesystem::path former = std::filesystem::current_path();
  const std::shared_ptr<void> restore(nullptr, [&](void*) { std::ignore = chdir(former.c_str()); });
  if (!setting(request, "external_weights").empty()) {
    std::filesystem::current_path(std::filesystem::path(setting(request, "path")).parent_path());
  }
  return runtime.load(request, edited);
}

Message run(Request& inference, const Message& request) {
  // One byte more, since a mapping may not be empty. It is private, so a runtime that scribbles harms nothing.
  const std::int64_t length = size_of_file(protocol::kTensorFile) + 1;
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE, protocol::kTensorFile, 0);
  if (start == MAP_FAILED) throw std::runtime_error("out of memory for the inputs");
  const std::shared_ptr<void> mapping(start, [length](void* address) { munmap(address, length); });
  std::vector<HostTensor> inputs;
  inputs.reserve(request.tensors.size());
  for (const TensorRecord& record : request.tensors)
    inputs.push_back({record, static_cast<char*>(start) + record.offset});

  Message reply;
  inference.run(inputs, [] {});
  for (const HostTensor& output : inference.outputs()) reply.tensors.push_back(append_tensor(output));
  inference.drop_outputs();
  return reply;
}

Message answer(const Handler& handler, const Message& request) {
  try {
    if (request.verb == "open" && setting(request, "protocol") != protocol::kVersion) {
      throw std::runtime_error("the worker belongs to another version of whydiff; reinstall whydiff");
    }
    Message reply = handler(request);
    reply.verb = "done";
    return reply;
  } catch (const std::exception& error) {
    return {"error", {{"message", error.what()}}};
  }
}

}  // namespace

Message Runtime::other(const Message& request) { throw std::runtime_error("the worker cannot " + request.verb); }

void Runtime::in_threads(int count, const std::function<void()>& task) {
  std::vector<std::jthread> others;
  for (int i = 1; i < count; ++i) others.emplace_back(task);
  task();
}

void send(const Message& message) {
  const std::string bytes = protocol::encode(message);
  transfer(bytes.size(),
           [&](std::size_t done, std::size_t left) { return write(protocol::kSocket, bytes.data() + done, left); });
}

void serve(const Handler& handler) {
  for (std::uint64_t length = 0; receive(&length, sizeof length);) {
    std::string request(length, '\0');
    if (!receive(request.data(), length)) break;
    send(answer(handler, protocol::decode(request)));
  }
  // Drivers crash or hang in their exit handlers, and there is nothing left to save.
  _exit(0);
}

void serve(Runtime& runtime) {
  std::unique_ptr<Request> inference;
  std::vector<StagedModel> staged;
  ShapedModels kept;
  const auto placed = [&](Message reply) {
    reply.settings.merge(runtime.placement());
    return reply;
  };
  serve([&](const Message& request) -> Message {
    if (request.verb == "open") return runtime.open(request);
    if (request.verb == "load") {
      inference.reset();
      return placed(load(runtime, request));
    }
    if (request.verb == "run") {
      if (!inference) inference = runtime.requests(request.names, Use::alone)();
      return placed(run(*inference, request));
    }
    if (request.verb == "keep") {
      keep(runtime, request, kept);
      return {};
    }
    if (request.verb == "stage") {
      staged.push_back(stage(runtime, request, std::exchange(kept, {})));
      return {};
    }
    return request.verb == "stream" ? placed(run_stream(runtime, staged)) : runtime.other(request);
  });
}

void read_tensor(const TensorRecord& record, void* destination) {
  const bool read = transfer(record.bytes, [&](std::size_t done, std::size_t left) {
    return pread(protocol::kTensorFile, static_cast<char*>(destination) + done, left, record.offset + done);
  });
  if (!read) throw std::runtime_error("cannot read the input " + record.name);
}

TensorRecord append_tensor(const HostTensor& tensor) {
  TensorRecord record = tensor.record;
  record.offset = protocol::aligned(size_of_file(protocol::kTensorFile));
  const bool written = transfer(record.bytes, [&](std::size_t done, std::size_t left) {
    return pwrite(protocol::kTensorFile, static_cast<const char*>(tensor.data) + done, left, record.offset + done);
  });
  if (!written) throw std::runtime_error("cannot copy the output " + record.name + ": " + std::strerror(errno));
  return record;
}

Library::Library(const std::string& path) : path_(path), handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

void* Library::address_of(const std::string& symbol) const { return dlsym(handle_, symbol.c_str()); }

std::int64_t byte_size(int type, const std::vector<std::int64_t>& shape) {
  static const std::map<int, int> kBits{{1, 32},  {2, 8},   {3, 8},   {4, 16},  {5, 16},  {6, 32}, {7, 64}, {9, 8},
                                        {10, 16}, {11, 64}, {12, 32}, {13, 64}, {16, 16}, {17, 8}, {18, 8}, {19, 8},
                                        {20, 8},  {21, 4},  {22, 4},  {23, 4},  {24, 8},  {25, 2}, {26, 2}};
  if (!kBits.contains(type)) return -1;
  std::int64_t bits = kBits.at(type);
  for (const std::int64_t extent : shape) bits *= extent;
  return (bits + 7) / 8;
}

std::string setting(const Message& message, const std::string& key) {
  const auto found = message.settings.find(key);
  return found == message.settings.end() ? "" : found->second;
}

}  // namespace whydiff::worker
