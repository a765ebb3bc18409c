#include "core/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/deadline.h"
#include "platform/machine/machine.h"

namespace whydiff {
namespace {

using Task = std::function<void(std::int64_t)>;

/// Operators follow each other more quickly than a sleeping thread wakes.
constexpr std::chrono::microseconds kSpinning(50);
constexpr std::chrono::milliseconds kCancelCheck(50);

/// Each of a host program's concurrent calls has its own. A thread that helps with a job adopts that of its caller.
thread_local int chosen_count = 0;

template <typename Condition>
bool spin_until(const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + kSpinning;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

class Job {
 public:
  /// The first task is its caller's.
  Job(std::int64_t count, const Task& task, bool needs_processor)
      : needs_processor(needs_processor), count_(count), task_(task), failed_task_(count) {}

  void work_from(std::int64_t first) {
    for (std::int64_t i = first; i < count_; i = next_++) attempt(i, [&] { task_(i); });
  }
  void help() {
    chosen_count = threads;
    const Deadline deadline(time_);
    const CancelWhen cancel([this] { return is_cancelled_.load(); });
    work_from(next_++);
  }
  /// The caller may be cancelled while it only waits.
  void heed_cancelling() {
    attempt(0, [] {});
  }
  bool has_tasks() const { return next_ < count_; }
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  const bool needs_processor;
  const int threads = thread_count();
  std::atomic<int> helpers = 0;

 private:
  template <typename Action>
  void attempt(std::int64_t number, const Action& action) {
    try {
      stop_if_cancelled();
      action();
    } catch (...) {
      next_ = count_;
      const std::lock_guard lock(failure_mutex_);
      if (number < failed_task_) failure_ = std::current_exception();
      failed_task_ = std::min(failed_task_, number);
      // An earlier task that is still running may yet have the exception that counts.
      if (number == 0) is_cancelled_ = true;
    }
  }

  std::int64_t count_;
  const Task& task_;
  Deadline::Time time_ = Deadline::current();
  std::atomic<std::int64_t> next_ = 1;
  std::atomic<bool> is_cancelled_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::int64_t failed_task_;
};

/// Its threads never end, since a worker process dies with the thread that started it.
class Pool {
 public:
  /// A process that was forked has none of its parent's threads.
  static Pool& of_this_process() {
    static std::atomic<Pool*> pool = new Pool;
    if (pool.load()->process_ != process_id()) pool = new Pool;
    return *pool;
  }

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    for (; threads_ < thread_count(); ++threads_) std::thread([this] { serve(); }).detach();
    jobs_.push_back(&job);
    ++posted_;
    const bool is_wanted = spinning_ == 0 || thread_count() > 2 || !job.needs_processor;
    if (is_wanted && can_start(job)) has_work_.notify_all();
    lock.unlock();
    job.work_from(0);
    lock.lock();
    std::erase(jobs_, &job);
    lock.unlock();
    const auto is_done = [&] { return job.helpers == 0; };
    while (!spin_until(is_done)) {
      lock.lock();
      const bool has_ended = is_left_.wait_for(lock, kCancelCheck, is_done);
      lock.unlock();
      if (!has_ended) job.heed_cancelling();
    }
    job.rethrow();
  }

 private:
  bool can_start(const Job& job) const { return job.has_tasks() && (!job.needs_processor || busy_ < job.threads - 1); }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (bool has_worked = false;;) {
      const auto found = std::ranges::find_if(jobs_, [this](const Job* job) { return can_start(*job); });
      if (found != jobs_.end()) {
        help(**found, lock);
        has_worked = true;
      } else if (has_worked) {
        const std::uint64_t seen = posted_;
        ++spinning_;
        lock.unlock();
        has_worked = spin_until([&] { return posted_ != seen; });
        lock.lock();
        --spinning_;
      } else {
        has_work_.wait(lock);
      }
    }
  }

  void help(Job& job, std::unique_lock<std::mutex>& lock) {
    const int processors = job.needs_processor ? 1 : 0;
    ++job.helpers;
    busy_ += processors;
    lock.unlock();
    job.help();
    lock.lock();
    busy_ -= processors;
    // The job may be gone after this.
    --job.helpers;
    is_left_.notify_all();
  }

  const std::int64_t process_ = process_id();
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_left_;
  std::vector<Job*> jobs_;
  std::atomic<std::uint64_t> posted_ = 0;
  int threads_ = 0;
  int busy_ = 0;
  int spinning_ = 0;
};

void run_tasks(std::int64_t count, const Task& task, bool needs_processors) {
  if (count > 1 && thread_count() > 1) {
    Job job(count, task, needs_processors);
    Pool::of_this_process().run(job);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    stop_if_cancelled();
    task(i);
  }
}

}  // namespace

int thread_count() {
  static const int available = available_processors();
  return chosen_count > 0 ? chosen_count : available;
}

void set_thread_count(int count) { chosen_count = count; }

void parallel_for(std::int64_t count, const Task& task) { run_tasks(count, task, true); }

void alongside(const std::function<void()>& waiting, const std::function<void()>& working) {
  run_tasks(
      2, [&](std::int64_t number) { (number == 0 ? waiting : working)(); }, false);
}

}  // namespace whydiff
