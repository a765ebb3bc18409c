#pragma once

#include <cstdint>
#include <functional>

namespace whydiff {

/// The processors that this process may use, unless set_thread_count says otherwise.
int thread_count();
/// For the work that this thread starts. 0 restores the default.
void set_thread_count(int count);

/// Calls task(0) to task(count - 1) on up to thread_count() threads, starting them in that order. If tasks throw,
/// the lowest one's exception is rethrown. A call from within a task gets the threads that have nothing else to do.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

/// Runs `waiting` on this thread, and `working` on another unless there is only one processor. The first mostly waits
/// for another process, so the second may use them all. If `waiting` throws, `working` is cancelled.
void alongside(const std::function<void()>& waiting, const std::function<void()>& working);

}  // namespace whydiff
