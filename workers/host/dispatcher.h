#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>

#include "host/staged_model.h"

namespace whydiff::worker {

/// One inference of a stream.
struct Job {
  std::int64_t number = 0;
  int slot = 0;
  int model = 0;
  int sample = 0;
};

/// Hands out a stream's jobs to threads, and keeps its ledger. Models take turns, and so do a pool's idle requests.
/// Only one job is being started at a time, as in an application that submits from one thread.
class Dispatcher {
 public:
  Dispatcher(const std::vector<StagedModel>& models, ledger::Ledger& ledger);

  /// Waits for an idle slot. Nothing once the stream is over.
  std::optional<Job> next();
  /// Records what a slot is doing, which also restarts its deadline.
  void enter(const Job& job, ledger::Stage stage);
  void count_creation();
  /// Lets the next job start.
  void started();
  void ran(const Job& job, double seconds);
  /// `got` is null for a missing output.
  void wrong(const Job& job, int output, const Judgement& judgement, const HostTensor* got);
  void finished(const Job& job);
  /// Ends the stream.
  void refused(const Job& job, const std::string& message);

  /// The `beat` message for this moment.
  Message beat();
  /// The first refusal's, once every thread has ended.
  const std::string& refusal() const { return refusal_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Past {
    Job job;
    /// How many requests had started when it ended.
    std::int64_t ended_at = 0;
  };
  struct Pool {
    std::deque<int> idle;
    /// Samples, the longest unused first.
    std::vector<int> order;
    std::size_t picked = 0;
  };

  int pick_sample(Pool& pool);
  ledger::Fault::Source source_of(const Job& job, const Judgement& judgement) const;
  double elapsed() const;
  void end();
  void watch_growth();

  ledger::Ledger& ledger_;
  const ledger::Plan& plan_;
  std::mutex mutex_;
  std::condition_variable turn_;
  std::vector<Pool> pools_;
  /// By the request's number, modulo the size.
  std::vector<Past> history_ = std::vector<Past>(ledger::kHistory);
  std::vector<Clock::time_point> busy_since_;
  Clock::time_point start_;
  std::minstd_rand random_;
  bool starting_ = false;
  bool over_ = false;
  std::optional<std::int64_t> warm_bytes_;
  std::string refusal_;
};

}  // namespace whydiff::worker
