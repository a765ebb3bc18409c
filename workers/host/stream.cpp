#include "host/stream.h"

#include <future>
#include <thread>

#include "host/check.h"
#include "host/dispatcher.h"

namespace whydiff::worker {
namespace {

using ledger::Stage;
using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kBeatInterval(100);
/// An application may read an output at any time before it reuses the request. The first outputs are read this late,
/// which shows a buffer that requests share.
constexpr std::chrono::microseconds kLateRead(300);
constexpr int kLateReads = 64;

class Stream {
 public:
  Stream(const std::vector<StagedModel>& models, ledger::Ledger& ledger)
      : models_(models), plan_(ledger.plan), dispatcher_(models, ledger), slots_(models.size() * plan_.requests) {}

  Message run(Runtime& runtime) {
    std::promise<void> done;
    std::jthread heart([this, stop = done.get_future()] {
      do {
        send(dispatcher_.beat());
      } while (stop.wait_for(kBeatInterval) == std::future_status::timeout);
    });
    const std::shared_ptr<void> stop_heart(nullptr, [&](void*) { done.set_value(); });
    if (plan_.fresh || fill_pools()) runtime.in_threads(thread_count(), [this] { work(); });
    // Releasing them could crash or hang with no beat to tell of it, and the process is about to end.
    for (Slot& slot : slots_) std::ignore = slot.request.release();
    return {{}, {{"refusal", dispatcher_.refusal()}}};
  }

 private:
  struct Slot {
    std::unique_ptr<Request> request;
    TensorSet inputs;
  };

  int thread_count() const { return plan_.asynchronous ? static_cast<int>(slots_.size()) : 1; }

  template <typename Action>
  bool attempt(const Job& job, Action action) {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      dispatcher_.refused(job, error.what());
      return false;
    }
  }

  void create(const Job& job) {
    dispatcher_.enter(job, Stage::creating);
    slots_[job.slot].request = models_[job.model].make_request();
    dispatcher_.count_creation();
  }

  /// Each request is numbered as its first inference will be.
  bool fill_pools() {
    const auto models = static_cast<int>(models_.size());
    for (int made = 0; made < std::ssize(slots_); ++made) {
      const Job job{made + 1, made % models * plan_.requests + made / models, made % models};
      if (!attempt(job, [&] { create(job); })) return false;
      dispatcher_.enter(job, Stage::idle);
    }
    return true;
  }

  void work() {
    while (const std::optional<Job> job = dispatcher_.next()) attempt(*job, [&] { infer(*job); });
  }

  void infer(const Job& job) {
    Slot& slot = slots_[job.slot];
    if (plan_.fresh) create(job);
    dispatcher_.enter(job, Stage::running);
    slot.inputs.assign(models_[job.model].samples[job.sample].inputs);
    const steady_clock::time_point start = steady_clock::now();
    slot.request->run(slot.inputs.tensors(), [this] { dispatcher_.started(); });
    dispatcher_.ran(job, std::chrono::duration<double>(steady_clock::now() - start).count());
    if (job.number <= kLateReads && thread_count() > 1) std::this_thread::sleep_for(kLateRead);
    check_outputs(job, slot.request->outputs());
    if (plan_.fresh) {
      dispatcher_.enter(job, Stage::releasing);
      slot.request.reset();
    }
    dispatcher_.finished(job);
  }

  /// Records the first output that is wrong.
  void check_outputs(const Job& job, const std::vector<HostTensor>& outputs) {
    const StagedModel::Sample& sample = models_[job.model].samples[job.sample];
    const std::vector<HostTensor>& expected = sample.expected.tensors();
    const auto find = [&](int output) -> const HostTensor* {
      const auto named = std::ranges::find_if(outputs, [&](const HostTensor& got) {
        return got.record.name == expected[output].record.name && got.record.type != 0;
      });
      return named == outputs.end() ? nullptr : &*named;
    };
    for (int output = 0; output < std::ssize(expected); ++output) {
      const HostTensor* got = find(output);
      const std::optional<Judgement> judgement =
          got == nullptr ? Judgement{ledger::Flaw::missing} : judge(models_, job.model, job.sample, output, *got);
      if (!judgement) continue;
      dispatcher_.wrong(job, output, *judgement, got);
      break;
    }
    // Outputs may share memory, so none is poisoned until all are checked.
    for (int output = 0; output < std::ssize(expected); ++output) {
      if (const HostTensor* got = find(output); got != nullptr && sample.allowances[output].varies) poison(*got);
    }
  }

  const std::vector<StagedModel>& models_;
  const ledger::Plan& plan_;
  Dispatcher dispatcher_;
  std::vector<Slot> slots_;
};

}  // namespace

Message run_stream(Runtime& runtime, const std::vector<StagedModel>& models) {
  const std::shared_ptr<std::byte> shared = tensor_file().map(sizeof(ledger::Ledger), File::Writes::shared);
  return Stream(models, *reinterpret_cast<ledger::Ledger*>(shared.get())).run(runtime);
}

}  // namespace whydiff::worker
