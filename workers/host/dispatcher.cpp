#include "host/dispatcher.h"

#include <limits>
#include <numeric>

#include "host/resources.h"

namespace whydiff::worker {
namespace {

using ledger::Stage;

/// Runtimes take a request's working memory in its first runs.
constexpr int kRunsToWarm = 4;

}  // namespace

Dispatcher::Dispatcher(const std::vector<StagedModel>& models, ledger::Ledger& ledger)
    : ledger_(ledger), plan_(ledger.plan), pools_(models.size()), busy_since_(models.size() * plan_.requests) {
  for (std::size_t model = 0; model < models.size(); ++model) {
    Pool& pool = pools_[model];
    pool.idle.resize(plan_.requests);
    std::iota(pool.idle.begin(), pool.idle.end(), model * plan_.requests);
    pool.order.resize(models[model].samples.size());
    std::iota(pool.order.begin(), pool.order.end(), 0);
  }
}

/// Each sample in turn, then any of the longer unused half: a fixed cycle would hide a lag of its own length.
int Dispatcher::pick_sample(Pool& pool) {
  const std::size_t count = pool.order.size();
  const std::size_t choices = pool.picked++ < count ? 1 : std::min(count, std::max<std::size_t>(count / 2, 2));
  const auto chosen = pool.order.begin() + static_cast<std::ptrdiff_t>(random_() % choices);
  std::rotate(chosen, chosen + 1, pool.order.end());
  return pool.order.back();
}

double Dispatcher::elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

void Dispatcher::end() {
  over_ = true;
  turn_.notify_all();
}

std::optional<Job> Dispatcher::next() {
  std::unique_lock lock(mutex_);
  const auto model = [&] { return static_cast<int>(ledger_.started % pools_.size()); };
  turn_.wait(lock, [&] { return over_ || (!starting_ && !pools_[model()].idle.empty()); });
  if (ledger_.started == 0) {
    start_ = Clock::now();
  } else if (ledger_.started == plan_.iterations || elapsed() >= plan_.seconds) {
    end();
  }
  if (over_) return std::nullopt;
  Pool& pool = pools_[model()];
  const Job job{ledger_.started + 1, pool.idle.front(), model(), pick_sample(pool)};
  pool.idle.pop_front();
  history_[job.number % ledger::kHistory] = {job, std::numeric_limits<std::int64_t>::max()};
  ledger_.samples[job.number % ledger::kHistory] = job.sample;
  ledger_.started = job.number;
  starting_ = true;
  return job;
}

void Dispatcher::enter(const Job& job, Stage stage) {
  const std::lock_guard lock(mutex_);
  ledger_.slots[job.slot] = {stage, job.number};
  busy_since_[job.slot] = Clock::now();
}

void Dispatcher::count_creation() {
  const std::lock_guard lock(mutex_);
  ++ledger_.created;
}

void Dispatcher::started() {
  const std::lock_guard lock(mutex_);
  starting_ = false;
  turn_.notify_one();
}

void Dispatcher::ran(const Job& job, double seconds) {
  const std::lock_guard lock(mutex_);
  ledger_.latencies.add(seconds);
  Past& past = history_[job.number % ledger::kHistory];
  if (past.job.number == job.number) past.ended_at = ledger_.started;
}

/// Of the requests that had such an output, the nearest is the likeliest, and of two as near the earlier.
ledger::Fault::Source Dispatcher::source_of(const Job& job, const Judgement& judgement) const {
  if (judgement.owners.empty()) return {};
  for (std::int64_t distance = 0; distance < std::min<std::int64_t>(ledger_.started, ledger::kHistory); ++distance) {
    for (const std::int64_t number : {job.number - distance, job.number + distance}) {
      if (number < 1 || history_[number % ledger::kHistory].job.number != number) continue;
      const auto& [other, ended_at] = history_[number % ledger::kHistory];
      for (const ledger::Fault::Source& owner : judgement.owners) {
        if (owner.model != other.model || owner.sample != other.sample) continue;
        return {owner.model, owner.sample, owner.output, number, other.slot, ended_at >= job.number};
      }
    }
  }
  return judgement.owners.front();
}

void Dispatcher::wrong(const Job& job, int output, const Judgement& judgement, const HostTensor* got) {
  const std::lock_guard lock(mutex_);
  ledger::Fault fault{job.number, job.slot, job.model, job.sample, output, judgement.flaw, source_of(job, judgement)};
  // Requests end out of order, so the first bad one is not always the first to be seen.
  const bool is_first = std::none_of(
      ledger_.faults.begin(), ledger_.faults.begin() + ledger_.fault_count, [&](const ledger::Fault& other) {
        return other.flaw == fault.flaw && other.model == job.model && other.request < job.number;
      });
  if (got != nullptr && is_first && got->record.shape.size() <= ledger::kMostAxes) {
    fault.offset = append_tensor(*got).offset;
    fault.type = got->record.type;
    fault.rank = static_cast<int>(got->record.shape.size());
    std::ranges::copy(got->record.shape, fault.shape.begin());
  }
  ledger_.faults[ledger_.fault_count] = fault;
  if (++ledger_.fault_count >= plan_.most_faults) end();
}

void Dispatcher::watch_growth() {
  const std::int64_t bytes = ledger_.readings[ledger_.reading_count - 1].resident_bytes;
  if (!warm_bytes_ && ledger_.finished >= kRunsToWarm * std::ssize(busy_since_)) warm_bytes_ = bytes;
  if (!warm_bytes_ || bytes - *warm_bytes_ <= plan_.most_growth) return;
  ledger_.outgrew = true;
  end();
}

void Dispatcher::finished(const Job& job) {
  const std::lock_guard lock(mutex_);
  ledger_.slots[job.slot].stage = Stage::idle;
  ++ledger_.finished;
  ledger_.seconds = elapsed();
  take_reading(ledger_);
  watch_growth();
  pools_[job.model].idle.push_back(job.slot);
}

void Dispatcher::refused(const Job& job, const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (ledger_.refusal.request == 0 || job.number < ledger_.refusal.request) {
    ledger_.refusal = {ledger_.slots[job.slot].stage, job.number};
    refusal_ = message;
  }
  ledger_.slots[job.slot].stage = Stage::idle;
  end();
}

Message Dispatcher::beat() {
  const std::lock_guard lock(mutex_);
  Message beat{"beat", {{"finished", std::to_string(ledger_.finished)}}};
  for (std::size_t slot = 0; slot < busy_since_.size(); ++slot) {
    const std::chrono::duration<double> busy = Clock::now() - busy_since_[slot];
    if (ledger_.slots[slot].stage != Stage::idle && busy.count() > plan_.timeout) beat.settings["stalled"] = "yes";
  }
  return beat;
}

}  // namespace whydiff::worker
