#include "host/relay.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "core/error.h"
#include "host/host.h"
#include "platform/orderly_end.h"
#include "platform/worker_failure.h"
#include "protocol/relay.h"
#include "runtime/local_worker.h"

namespace whydiff::worker {
namespace fs = std::filesystem;
namespace {

/// It has one thread, since under an emulator its workers are copies of it.
class Relay {
 public:
  explicit Relay(void (*work)()) : work_(work) {}

  /// Nothing for a verb that gets no reply.
  std::optional<Message> answer(Message request) {
    const Names kUnanswered{"write", "clear", "store", "make", "copy", "remove", "close"};
    const bool gets_reply = std::ranges::count(kUnanswered, request.verb) == 0;
    try {
      if (!loss_.empty()) return gets_reply ? std::optional(Message{"lost", {{"message", loss_}}}) : std::nullopt;
      if (gets_reply) return reply_to(std::move(request));
      act_on(request);
    } catch (const std::exception& error) {
      if (gets_reply) return Message{"error", {{"message", error.what()}}};
      loss_ = error.what();
    }
    return std::nullopt;
  }

 private:
  LocalWorker& worker_in(const Message& request) { return workers_.at(setting(request, "worker")); }

  static std::int64_t count(const Message& request, const char* key) {
    return protocol::count_in(request.settings, key);
  }

  Message reply_to(Message request) {
    if (request.verb == "folder") return {"done", {{"path", folder().string()}}};
    if (request.verb == "start") return start(request);
    LocalWorker& worker = worker_in(request);
    Message reply{"done"};
    if (request.verb == "stop") {
      worker.stop();
    } else if (request.verb == "read") {
      reply.bytes.resize(std::min(count(request, "count"), protocol::kMostRelayedBytes));
      worker.read_tensors(count(request, "offset"), reply.bytes.data(), reply.bytes.size());
    } else {
      if (request.verb == "ask") {
        made_.reset();
        worker.process().ask(std::move(request.bytes), std::stod(setting(request, "timeout")),
                             setting(request, "doing"));
      }
      reply = poll(worker.process());
    }
    reply.settings["tensor_bytes"] = std::to_string(worker.tensor_bytes());
    return reply;
  }

  Message start(const Message& request) {
    const Spec spec{setting(request, "text"), static_cast<RuntimeKind>(count(request, "runtime")),
                    setting(request, "device"), request.config};
    const auto heap = static_cast<WorkerHeap>(count(request, "heap"));
    return {"done", {}, workers_.try_emplace(setting(request, "worker"), spec, heap, work_).first->second.found()};
  }

  static Message poll(Process& process) {
    try {
      std::optional<std::string> reply = process.answer();
      return reply ? Message{.verb = "done", .bytes = std::move(*reply)} : Message{"pending"};
    } catch (const WorkerFailure& failure) {
      return {"failure",
              {{"cause", std::to_string(static_cast<int>(failure.cause))}, {"summary", failure.what()}},
              {},
              failure.log};
    }
  }

  void act_on(const Message& request) {
    const std::string& verb = request.verb;
    if (verb == "write") {
      worker_in(request).write_tensors(count(request, "offset"), request.bytes.data(), request.bytes.size());
    } else if (verb == "clear") {
      worker_in(request).clear_tensors();
    } else if (verb == "store") {
      if (!store_) store_ = File::temporary();
      store_->write(store_->size(), request.bytes.data(), request.bytes.size());
    } else if (verb == "make") {
      make(request);
    } else if (verb == "copy") {
      std::string bytes(std::min(count(request, "count"), protocol::kMostRelayedBytes), '\0');
      store_.value().read(count(request, "offset"), bytes.data(), bytes.size());
      const File& file = made_ ? *made_ : workers_.at(edited_by_).model_file();
      file.write(file.size(), bytes.data(), bytes.size());
    } else if (std::error_code in_use; verb == "remove") {
      fs::remove(path_in(request), in_use);
    } else {
      workers_.erase(setting(request, "worker"));
    }
  }

  void make(const Message& request) {
    made_.reset();
    if (!request.settings.contains("name")) {
      edited_by_ = setting(request, "worker");
      return worker_in(request).model_file().clear();
    }
    const auto lock = hold_off_interrupts();
    const fs::path path = path_in(request);
    fs::create_directories(path.parent_path());
    fs::remove(path);
    made_ = File::create(path.string());
  }

  const fs::path& folder() { return (scratch_ ? *scratch_ : scratch_.emplace(0)).path(); }

  /// A model chooses the names of its weights' files.
  fs::path path_in(const Message& request) {
    const fs::path name = setting(request, "name");
    if (name.has_root_path() || std::ranges::count(name, fs::path("..")) > 0) {
      throw Error("the file {} would lie outside the model's folder.", name.string());
    }
    return folder() / name;
  }

  void (*work_)();
  /// Ahead of the workers, so that it outlives them.
  std::optional<ScratchFolder> scratch_;
  std::optional<File> store_;
  /// What `copy` adds to: this file, else that worker's edited model.
  std::optional<File> made_;
  std::string edited_by_;
  std::map<std::string, LocalWorker> workers_;
  /// The error of a verb that gets no reply, after which no file can be trusted.
  std::string loss_;
};

void relay(void (*work)()) {
  end_input_on_interrupt();
  const ParentChannel channel(Wiring::link);
  channel.send(fmt::format("{}{}{}", protocol::kGreetingStart, protocol::release(), protocol::kGreetingEnd));
  Relay relay(work);
  while (std::optional<Message> request = receive_from(channel)) {
    if (const std::optional<Message> reply = relay.answer(std::move(*request))) channel.send(protocol::encode(*reply));
  }
}

}  // namespace

int work_or_relay(int argc, char** argv, void (*work)()) {
  const Names words = start_program(argc, argv);
  if (words.size() <= 1) {
    work();
  } else if (words[1] == protocol::kRelayFlag) {
    relay(work);
  } else {
    std::cout << "A worker of whydiff " << protocol::release() << ". whydiff starts it.\n" << std::flush;
  }
  return 0;
}

}  // namespace whydiff::worker
