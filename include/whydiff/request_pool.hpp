// A fixed pool of inference requests, for any runtime. It needs only C++17 and threads. See docs/soak.md.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

namespace whydiff {

/// Creates its requests once and lends each to one user at a time. Every request has a thread of its own for its jobs.
/// Any thread but those may call any member function.
template <typename Request>
class RequestPool {
  struct Slot;

 public:
  /// The sole use of one request. If it is dropped without being submitted, the request is idle again.
  /// It must not outlive the pool.
  class Lease {
   public:
    Request& operator*() const { return slot_->request; }
    Request* operator->() const { return &slot_->request; }

   private:
    friend class RequestPool;
    struct GiveBack {
      RequestPool* pool;
      void operator()(Slot* slot) const { pool->give_back(*slot); }
    };

    Lease(RequestPool& pool, Slot& slot) : slot_(&slot, GiveBack{&pool}) {}

    std::unique_ptr<Slot, GiveBack> slot_;
  };

  /// Calls `make()` for each of `size` requests.
  template <typename Make>
  RequestPool(std::size_t size, Make make) : RequestPool() {
    if (size == 0) throw std::invalid_argument("a RequestPool needs at least one request");
    for (std::size_t i = 0; i < size; ++i) {
      Slot& slot = slots_.emplace_back(make);
      idle_.push_back(&slot);
      slot.thread = std::thread([this, &slot] { serve(slot); });
    }
  }

  RequestPool(const RequestPool&) = delete;
  RequestPool& operator=(const RequestPool&) = delete;

  /// Waits for the submitted jobs. Their errors are lost unless wait_all was called.
  ~RequestPool() {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      closing_ = true;
    }
    for (Slot& slot : slots_) {
      slot.has_work.notify_one();
      if (slot.thread.joinable()) slot.thread.join();
    }
  }

  /// Waits for an idle request. If a job has failed, rethrows its exception instead.
  [[nodiscard]] Lease wait_for_idle() {
    std::unique_lock<std::mutex> lock(mutex_);
    changed_.wait(lock, [this] { return !idle_.empty(); });
    rethrow_error();
    Slot& slot = *idle_.front();
    idle_.pop_front();
    return Lease(*this, slot);
  }

  /// Calls `job(request)` on the request's thread, and returns at once. The job runs the request, or waits for it if it
  /// has been started, and reads the outputs. Only then is the request idle again.
  template <typename Job>
  void submit(Lease lease, Job job) {
    if (!lease.slot_ || lease.slot_.get_deleter().pool != this) {
      throw std::invalid_argument("submit needs a lease that this RequestPool gave, and that has not been used");
    }
    std::packaged_task<void(Request&)> task(std::move(job));
    const std::lock_guard<std::mutex> lock(mutex_);
    Slot& slot = *lease.slot_.release();
    slot.job = std::move(task);
    ++running_;
    slot.has_work.notify_one();
  }

  /// Waits until no job is running. If any has failed, rethrows the first exception since the last that was rethrown.
  void wait_all() {
    std::unique_lock<std::mutex> lock(mutex_);
    changed_.wait(lock, [this] { return running_ == 0; });
    rethrow_error();
  }

  std::size_t size() const { return slots_.size(); }

 private:
  struct Slot {
    template <typename Make>
    explicit Slot(Make& make) : request(make()) {}

    Request request;
    std::packaged_task<void(Request&)> job;
    std::condition_variable has_work;
    std::thread thread;
  };

  /// Once this has run, so does the destructor, even if a later `make()` throws.
  RequestPool() = default;

  /// The job and what it captured are gone by the time that this returns.
  static std::exception_ptr run(std::packaged_task<void(Request&)> job, Request& request) {
    std::future<void> outcome = job.get_future();
    job(request);
    try {
      outcome.get();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  void serve(Slot& slot) {
    std::unique_lock<std::mutex> lock(mutex_);
    while (true) {
      slot.has_work.wait(lock, [&] { return slot.job.valid() || closing_; });
      if (!slot.job.valid()) return;
      std::packaged_task<void(Request&)> job = std::move(slot.job);
      lock.unlock();
      std::exception_ptr error = run(std::move(job), slot.request);
      lock.lock();
      if (!error_) error_ = std::move(error);
      --running_;
      idle_.push_back(&slot);
      changed_.notify_all();
    }
  }

  void give_back(Slot& slot) {
    const std::lock_guard<std::mutex> lock(mutex_);
    idle_.push_back(&slot);
    changed_.notify_all();
  }

  void rethrow_error() {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  /// A deque never moves its elements, so a request need not be movable.
  std::deque<Slot> slots_;
  std::deque<Slot*> idle_;
  std::size_t running_ = 0;
  std::exception_ptr error_;
  bool closing_ = false;
};

}  // namespace whydiff
