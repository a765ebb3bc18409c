#include "host/host.h"

#include <filesystem>
#include <thread>
#include <utility>

#include "host/stream.h"

namespace whydiff::worker {
namespace {

const ParentChannel& channel() {
  static const ParentChannel instance(Wiring::worker);
  return instance;
}

Message load(Runtime& runtime, const Message& request) {
  const std::int64_t length = model_file().size();
  if (length == 0) return runtime.load(request, {});
  const std::shared_ptr<const std::byte> mapping = model_file().map(0, length);
  const std::string_view edited(reinterpret_cast<const char*>(mapping.get()), length);
  // Runtimes look in the current folder for the external weights of a model in memory.
  const std::filesystem::path former = std::filesystem::current_path();
  const std::shared_ptr<void> restore(nullptr, [&](void*) {
    std::error_code gone;
    std::filesystem::current_path(former, gone);
  });
  if (!setting(request, "external_weights").empty()) {
    std::filesystem::current_path(std::filesystem::path(setting(request, "path")).parent_path());
  }
  return runtime.load(request, edited);
}

Message run(Request& inference, const Message& request) {
  // It is private, so a runtime that scribbles harms nothing.
  const std::shared_ptr<std::byte> mapping = tensor_file().map(tensor_file().size(), File::Writes::private_copy);
  std::vector<HostTensor> inputs;
  inputs.reserve(request.tensors.size());
  for (const TensorRecord& record : request.tensors) inputs.push_back({record, mapping.get() + record.offset});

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

const File& tensor_file() {
  static const File file = handed_file(protocol::kTensorFile, "the tensors");
  return file;
}

const File& model_file() {
  static const File file = handed_file(protocol::kModelFile, "the edited model");
  return file;
}

std::optional<Message> receive_from(const ParentChannel& channel) {
  std::uint64_t length = 0;
  if (!channel.receive({reinterpret_cast<char*>(&length), sizeof length})) return std::nullopt;
  std::string bytes(length, '\0');
  return channel.receive(bytes) ? std::optional(protocol::decode(bytes)) : std::nullopt;
}

void send(const Message& message) { channel().send(protocol::encode(message)); }

void serve(const Handler& handler) {
  die_plainly();
  while (const std::optional<Message> request = receive_from(channel())) send(answer(handler, *request));
  end_at_once(0);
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
  tensor_file().read(record.offset, destination, record.bytes);
}

TensorRecord append_tensor(const HostTensor& tensor) {
  TensorRecord record = tensor.record;
  record.offset = protocol::aligned(tensor_file().size());
  tensor_file().write(record.offset, tensor.data, std::max<std::int64_t>(record.bytes, 0));
  return record;
}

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
