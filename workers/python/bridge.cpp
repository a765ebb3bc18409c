// The host as a library, which python_worker.py calls and which calls back into it.

#include <algorithm>
#include <cstring>
#include <optional>

#include "host/host.h"
#include "platform/export.h"

namespace whydiff::worker {
namespace {

/// The structures that python_worker.py mirrors.
struct Array {
  const char* name;
  std::int64_t type;
  std::int64_t rank;
  const std::int64_t* shape;
  const void* data;
  std::int64_t bytes;
};

/// What Python fills in while it answers one callback.
struct Call {
  std::optional<std::string> exception;
  const std::function<void()>* action = nullptr;
  class RunnerRequest* request = nullptr;
  protocol::Settings* identity = nullptr;
};

/// Models and requests are known by the numbers that `load` and `create` give.
struct Callbacks {
  /// `options` is keys and values in turn, then null.
  std::int64_t (*load)(Call*, const char* runner, const char* model, const char* const* options);
  std::int64_t (*has_requests)(Call*, std::int64_t model);
  std::int64_t (*create)(Call*, std::int64_t model, std::int64_t alone);
  std::int64_t (*release)(Call*, std::int64_t object);
  std::int64_t (*run)(Call*, std::int64_t request, const Array* inputs, std::int64_t count);
  std::int64_t (*read)(Call*, std::int64_t request);
  std::int64_t (*in_threads)(Call*, std::int64_t count);
};

Callbacks python;

template <typename Callback, typename... Args>
std::int64_t call_python(Call call, Callback callback, Args... args) {
  const std::int64_t result = callback(&call, args...);
  if (call.exception) throw std::runtime_error(*call.exception);
  return result;
}

/// A Python object that lives as long as this does.
class Reference {
 public:
  explicit Reference(std::int64_t its_number) : number(its_number) {}
  Reference(const Reference&) = delete;
  ~Reference() {
    Call call;
    python.release(&call, number);
  }

  const std::int64_t number;
};

class RunnerRequest final : public Request {
 public:
  RunnerRequest(std::int64_t number, std::vector<std::string> wanted)
      : reference_(number), wanted_(std::move(wanted)) {}

  void run(const std::vector<HostTensor>& inputs, const std::function<void()>& started) override {
    drop_outputs();
    std::vector<Array> arrays;
    arrays.reserve(inputs.size());
    for (const auto& [record, data] : inputs) {
      arrays.push_back(
          {record.name.c_str(), record.type, std::ssize(record.shape), record.shape.data(), data, record.bytes});
    }
    call_python({{}, &started, this}, python.run, reference_.number, arrays.data(), std::ssize(arrays));
  }

  std::vector<HostTensor> outputs() override {
    call_python({{}, nullptr, this}, python.read, reference_.number);
    return outputs_;
  }

  void drop_outputs() override {
    outputs_.clear();
    copies_.clear();
  }

  void keep(const Array& array) {
    if (std::ranges::find(wanted_, array.name) == wanted_.end()) return;
    const auto* bytes = static_cast<const char*>(array.data);
    copies_.emplace_back(bytes, bytes + array.bytes);
    outputs_.push_back(
        {{array.name, static_cast<int>(array.type), {array.shape, array.shape + array.rank}, 0, array.bytes},
         copies_.back().data()});
  }

 private:
  Reference reference_;
  std::vector<std::string> wanted_;
  std::vector<HostTensor> outputs_;
  std::vector<std::vector<char>> copies_;
};

class Runner final : public Runtime {
 public:
  explicit Runner(std::string version) : version_(std::move(version)) {}

  Message open(const Message& request) override {
    opened_with_ = request;
    return {{}, {{"version", version_}}};
  }

  Message load(const Message& request, std::string_view /*edited*/) override {
    model_.reset();
    std::vector<const char*> options;
    for (const auto& [key, value] : opened_with_.config) options.insert(options.end(), {key.c_str(), value.c_str()});
    options.push_back(nullptr);
    identity_ = {{"device", ""}};
    model_ = std::make_shared<Reference>(call_python({{}, nullptr, nullptr, &identity_}, python.load,
                                                     setting(opened_with_, "device").c_str(),
                                                     setting(request, "path").c_str(), options.data()));
    if (call_python({}, python.has_requests, model_->number) != 0) return {};
    return {{}, {{"no_requests", "yes"}}};
  }

  protocol::Settings placement() override { return identity_; }

  RequestMaker requests(const std::vector<std::string>& outputs, Use use) override {
    return [model = model_, outputs, alone = std::int64_t{use == Use::alone}] {
      return std::make_unique<RunnerRequest>(call_python({}, python.create, model->number, alone), outputs);
    };
  }

  /// A thread that Python did not start would lose its thread-local data after every call.
  void in_threads(int count, const std::function<void()>& task) override {
    call_python({{}, &task}, python.in_threads, std::int64_t{count});
  }

 private:
  std::string version_;
  Message opened_with_;
  /// What the runner says of itself.
  protocol::Settings identity_;
  std::shared_ptr<Reference> model_;
};

}  // namespace
}  // namespace whydiff::worker

extern "C" {

[[noreturn]] WHYDIFF_EXPORT void whydiff_serve(const void* callbacks, const char* version) {
  using namespace whydiff::worker;
  std::memcpy(&python, callbacks, sizeof python);
  Runner runner(version);
  serve(runner);
}

WHYDIFF_EXPORT void whydiff_raise(void* call, const char* text) {
  static_cast<whydiff::worker::Call*>(call)->exception = text;
}

/// Tells that a run has started, or runs one thread's task.
WHYDIFF_EXPORT void whydiff_act(void* call) { (*static_cast<whydiff::worker::Call*>(call)->action)(); }

WHYDIFF_EXPORT void whydiff_identify(void* call, const char* key, const char* value) {
  (*static_cast<whydiff::worker::Call*>(call)->identity)[key] = value;
}

WHYDIFF_EXPORT void whydiff_keep(void* call, const void* array) {
  using namespace whydiff::worker;
  static_cast<Call*>(call)->request->keep(*static_cast<const Array*>(array));
}
}
