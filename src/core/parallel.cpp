#include "core/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/deadline.h"

namespace whydiff {
namespace {

std::atomic<int> chosen_count = 0;
thread_local bool inside_task = false;

int available_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

int thread_count() {
  static const int available = available_processors();
  return chosen_count > 0 ? chosen_count.load() : available;
}

void set_thread_count(int count) { chosen_count = count; }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  const std::int64_t threads = std::min<std::int64_t>(count, thread_count());
  if (threads <= 1 || inside_task) {
    for (std::int64_t i = 0; i < count; ++i) {
      stop_if_cancelled();
      task(i);
    }
    return;
  }
  std::atomic<std::int64_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::int64_t failed_task = count;
  const auto work = [&, time = Deadline::current()] {
    const Deadline deadline(time);
    inside_task = true;
    for (std::int64_t i = next++; i < count; i = next++) {
      try {
        stop_if_cancelled();
        task(i);
      } catch (...) {
        next = count;
        const std::lock_guard lock(failure_mutex);
        if (i < failed_task) failure = std::current_exception();
        failed_task = std::min(failed_task, i);
      }
    }
    inside_task = false;
  };
  {
    std::vector<std::jthread> helpers;
    for (std::int64_t i = 1; i < threads; ++i) helpers.emplace_back(work);
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace whydiff
