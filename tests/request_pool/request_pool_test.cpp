#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <vector>
#include <whydiff/request_pool.hpp>

namespace whydiff {
namespace {

/// Neither copyable nor movable, and with no lock, so that ThreadSanitizer sees any use by two threads at once.
struct Doubler {
  Doubler() = default;
  Doubler(const Doubler&) = delete;
  void infer() { output = 2 * input; }

  int input = 0;
  int output = 0;
};

using Pool = RequestPool<Doubler>;
Doubler make() { return {}; }

TEST(RequestPool, PairsEveryResultWithItsInputFromSeveralThreads) {
  constexpr int kProducers = 3;
  constexpr int kFrames = 600;
  std::vector<int> results(kFrames);
  int created = 0;
  Pool pool(4, [&] {
    ++created;
    return make();
  });
  std::vector<std::thread> producers(kProducers);
  for (int first = 0; first < kProducers; ++first) {
    producers[first] = std::thread([&, first] {
      for (int frame = first; frame < kFrames; frame += kProducers) {
        auto request = pool.wait_for_idle();
        request->input = frame;
        pool.submit(std::move(request), [&results, frame](Doubler& its) {
          its.infer();
          results[frame] = its.output;
        });
      }
    });
  }
  for (std::thread& producer : producers) producer.join();
  pool.wait_all();
  for (int frame = 0; frame < kFrames; ++frame) ASSERT_EQ(results[frame], 2 * frame);
  EXPECT_EQ(created, 4);
}

TEST(RequestPool, RunsAllItsRequestsAtOnceAndLendsNoBusyOne) {
  std::atomic<int> running = 0;
  std::atomic<bool> released = false;
  Pool pool(3, make);
  for (int i = 0; i < 3; ++i) {
    pool.submit(pool.wait_for_idle(), [&](Doubler&) {
      ++running;
      while (!released) std::this_thread::yield();
    });
  }
  auto fourth = std::async(std::launch::async, [&] { return (*pool.wait_for_idle()).input == 0 && released; });
  while (running < 3) std::this_thread::yield();
  EXPECT_EQ(fourth.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  released = true;
  EXPECT_TRUE(fourth.get());
}

TEST(RequestPool, RethrowsAJobsErrorOnceAndStaysUsable) {
  Pool pool(1, make);
  const auto fail = [](Doubler&) { throw std::out_of_range("device lost"); };
  pool.submit(pool.wait_for_idle(), fail);
  EXPECT_THROW(pool.wait_all(), std::out_of_range);
  pool.submit(pool.wait_for_idle(), fail);
  EXPECT_THROW(static_cast<void>(pool.wait_for_idle()), std::out_of_range);
  bool ran = false;
  pool.submit(pool.wait_for_idle(), [&](Doubler&) { ran = true; });
  pool.wait_all();
  EXPECT_TRUE(ran);
}

TEST(RequestPool, ADroppedLeaseIsIdleAgainAndAForeignOneIsRefused) {
  Pool pool(1, make);
  Pool other(1, make);
  pool.wait_for_idle()->input = 7;
  EXPECT_THROW(other.submit(pool.wait_for_idle(), [](Doubler&) {}), std::invalid_argument);
  EXPECT_EQ(pool.wait_for_idle()->input, 7);
}

TEST(RequestPool, AJobMayOwnWhatItNeedsWhichGoesBeforeTheWaitEnds) {
  const auto frame = std::make_shared<int>(1);
  Pool pool(2, make);
  pool.submit(pool.wait_for_idle(), [held = std::make_unique<std::shared_ptr<int>>(frame)](Doubler&) { ++**held; });
  pool.wait_all();
  EXPECT_EQ(*frame, 2);
  EXPECT_EQ(frame.use_count(), 1);
}

TEST(RequestPool, ItsDestructorWaitsForTheJobs) {
  std::vector<int> done(4);
  {
    Pool pool(done.size(), make);
    for (int& flag : done) pool.submit(pool.wait_for_idle(), [&flag](Doubler&) { flag = 1; });
  }
  EXPECT_EQ(std::accumulate(done.begin(), done.end(), 0), 4);
}

TEST(RequestPool, ALimitOnRequestsReachesTheCaller) {
  int created = 0;
  const auto limited = [&] {
    if (++created > 5) throw std::length_error("no more requests");
    return make();
  };
  EXPECT_THROW(Pool(6, limited), std::length_error);
  EXPECT_THROW(Pool(0, make), std::invalid_argument);
}

/// Touches an output while its job may be writing it.
void keep_a_request_past_its_lease() {
  Pool pool(1, make);
  auto lease = pool.wait_for_idle();
  Doubler& kept = *lease;
  pool.submit(std::move(lease), [](Doubler& its) { its.infer(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  kept.output = 1;
  pool.wait_all();
}

TEST(RequestPoolDeathTest, ThreadSanitizerIsWatching) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH((keep_a_request_past_its_lease(), std::abort()), "ThreadSanitizer: data race");
}

}  // namespace
}  // namespace whydiff
