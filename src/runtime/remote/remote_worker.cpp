#include "runtime/remote/remote_worker.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/deadline.h"
#include "core/error.h"
#include "platform/worker_failure.h"
#include "protocol/relay.h"
#include "runtime/remote/link.h"

namespace whydiff {
namespace {

using protocol::Message;

/// The relay keeps a call's deadline. One that is this late with its word is broken.
constexpr double kRelayGraceSeconds = 30;

class RemoteWorker final : public Worker {
 public:
  RemoteWorker(const Spec& spec, WorkerHeap heap, double timeout) : link_(Link::to(spec, timeout)) {
    Message request{"start",
                    {{"worker", number_},
                     {"runtime", std::to_string(static_cast<int>(spec.runtime))},
                     {"device", spec.device},
                     {"text", spec.text},
                     {"heap", std::to_string(static_cast<int>(heap))}},
                    spec.options};
    request.config.erase("via");
    Message reply = link_->call(request, true);
    if (reply.verb == "error") throw Error("on the device, {}", reply.settings["message"]);
    found_ = std::move(reply.config);
  }

  ~RemoteWorker() override {
    try {
      post({"close"});
      remove_passing();
    } catch (const std::exception&) {
      // The relay ends its workers when the link does.
    }
  }

  const protocol::Settings& found() const override { return found_; }

  std::string exchange(std::string request, double timeout, const std::string& doing) override {
    ahead_.clear();
    const auto deadline = Deadline::in(timeout + kRelayGraceSeconds);
    Message reply = call({.verb = "ask",
                          .settings = {{"timeout", fmt::format("{}", timeout)}, {"doing", doing}},
                          .bytes = std::move(request)});
    for (; reply.verb == "pending"; stop_if_cancelled()) {
      // The time that the request spent on its way was not the worker's, so the relay is asked once more.
      const bool is_late = std::chrono::steady_clock::now() > deadline;
      reply = call({"poll"});
      if (is_late && reply.verb == "pending") link_->refuse_garbage();
    }
    if (reply.verb == "done") return std::move(reply.bytes);
    for (const Cause cause : {Cause::crash, Cause::hang, Cause::silent_exit}) {
      if (reply.verb == "failure" && reply.settings["cause"] == std::to_string(static_cast<int>(cause)))
        throw WorkerFailure(cause, reply.settings["summary"], reply.names);
    }
    link_->refuse_garbage();
  }

  void stop() override {
    ahead_.clear();
    call({"stop"});
  }

  std::int64_t tensor_bytes() const override { return tensor_bytes_; }

  void write_tensors(std::int64_t offset, const void* source, std::size_t bytes) override {
    ahead_.clear();
    const std::string_view content(static_cast<const char*>(source), bytes);
    for (std::size_t done = 0; done < bytes; done += protocol::kMostRelayedBytes) {
      post({.verb = "write",
            .settings = {{"offset", std::to_string(offset + done)}},
            .bytes = std::string(content.substr(done, protocol::kMostRelayedBytes))});
      stop_if_cancelled();
    }
    if (bytes > 0) tensor_bytes_ = std::max<std::int64_t>(tensor_bytes_, offset + bytes);
  }

  void read_tensors(std::int64_t offset, void* destination, std::size_t bytes) override {
    for (std::size_t done = 0; done < bytes; stop_if_cancelled()) {
      const auto at = static_cast<std::int64_t>(offset + done);
      if (at < ahead_offset_ || at >= ahead_offset_ + std::ssize(ahead_)) read_ahead(at);
      done += ahead_.copy(static_cast<char*>(destination) + done, bytes - done, at - ahead_offset_);
    }
  }

  void clear_tensors() override {
    ahead_.clear();
    tensor_bytes_ = 0;
    post({"clear"});
  }

  const File& model_file() const override { return model_file_; }

  std::string deliver(const ModelFiles& files) override {
    link_->send_model(number_, model_file_);
    for (const std::string& name : files.lasting) link_->send_file(files.folder, name);
    remove_passing();
    for (const std::string& name : files.passing) passing_.push_back(link_->send_file(files.folder, name));
    return link_->place_of(files.folder);
  }

 private:
  static std::string next_number() {
    static std::atomic<std::int64_t> count = 0;
    return std::to_string(++count);
  }

  void post(Message message) {
    message.settings["worker"] = number_;
    link_->post(message);
  }

  Message call(Message request) {
    request.settings["worker"] = number_;
    Message reply = link_->call(request);
    try {
      tensor_bytes_ = protocol::count_in(reply.settings, "tensor_bytes");
    } catch (const protocol::Garbage&) {
      link_->refuse_garbage();
    }
    return reply;
  }

  /// Outputs lie one after another, and a round trip for each small one would take longer than the run.
  void read_ahead(std::int64_t offset) {
    const std::int64_t count = std::min(tensor_bytes_ - offset, protocol::kMostRelayedBytes);
    if (count <= 0) link_->refuse_garbage();
    ahead_offset_ = offset;
    ahead_ = call({"read", {{"offset", std::to_string(offset)}, {"count", std::to_string(count)}}}).bytes;
    if (std::ssize(ahead_) != count) link_->refuse_garbage();
  }

  void remove_passing() {
    for (const std::string& name : std::exchange(passing_, {})) link_->remove_file(name);
  }

  std::shared_ptr<Link> link_;
  std::string number_ = next_number();
  protocol::Settings found_;
  File model_file_ = File::in_memory("model");
  std::int64_t tensor_bytes_ = 0;
  std::int64_t ahead_offset_ = 0;
  std::string ahead_;
  Names passing_;
};

}  // namespace

std::unique_ptr<Worker> start_remote_worker(const Spec& spec, WorkerHeap heap, double timeout) {
  return std::make_unique<RemoteWorker>(spec, heap, timeout);
}

}  // namespace whydiff
