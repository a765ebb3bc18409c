#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "../core/scratch_folder.h"
#include "core/cancel.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "core/text.h"
#include "platform/output.h"
#include "platform/system.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;

using Output = InScratchFolder;

TEST_F(Output, AppearsOnlyWhenCommitted) {
  StagedOutput output(path("dump/"));
  output.create_member("a").write(0, "text", 4);
  EXPECT_FALSE(fs::exists(path("dump")));
  output.commit();
  EXPECT_EQ(File::open(path("dump/a")).read_all(), "text");
}

TEST_F(Output, LeavesNothingWhenAbandoned) {
  StagedOutput(path("dump")).create_member("a");
  EXPECT_TRUE(fs::is_empty(path("")));
}

TEST_F(Output, ReplacesAFileThroughALinkButNotAFullFolder) {
  write_file(path("real"), "old");
  // A link needs a privilege on Windows.
  if (!kOnWindows) fs::create_symlink(path("real"), path("link"));
  write_file(path(kOnWindows ? "real" : "link"), "new");
  EXPECT_EQ(File::open(path("real")).read_all(), "new");

  fs::create_directories(path("full/kept"));
  EXPECT_THROW(write_file(path("full"), "text"), Error);
  EXPECT_TRUE(fs::exists(path("full/kept")));
  EXPECT_THROW(write_file(path("missing/file"), "text"), Error);
}

class Parallel : public testing::Test {
 protected:
  void SetUp() override { set_thread_count(4); }
  void TearDown() override { set_thread_count(0); }
};

TEST_F(Parallel, RunsEachNestedTaskOnceOnNoMoreThreadsThanAllowed) {
  std::vector<std::atomic<int>> runs(300);
  std::atomic<int> running = 0;
  parallel_for(30, [&](std::int64_t outer) {
    parallel_for(10, [&](std::int64_t inner) {
      EXPECT_LE(++running, 4);
      std::this_thread::yield();
      ++runs[outer * 10 + inner];
      --running;
    });
  });
  for (const std::atomic<int>& count : runs) EXPECT_EQ(count, 1);
}

TEST_F(Parallel, CancelsTheWorkAlongsideAWaitThatFails) {
  std::atomic<bool> has_started = false;
  const auto waiting = [&, caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    while (!has_started) std::this_thread::yield();
    throw Error("the worker died");
  };
  const auto endless = [&] {
    for (has_started = true;;) stop_if_cancelled();
  };
  EXPECT_THROW(alongside(waiting, endless), Error);
}

TEST_F(Parallel, PassesOnACancellingWhileItOnlyWaits) {
  std::atomic<bool> has_started = false;
  std::atomic<bool> has_waited = false;
  const CancelWhen cancel([&] { return has_waited.load(); });
  const auto waiting = [&] {
    while (!has_started) std::this_thread::yield();
    has_waited = true;
  };
  const auto endless = [&] {
    for (has_started = true;;) stop_if_cancelled();
  };
  EXPECT_THROW(alongside(waiting, endless), Cancelled);
}

TEST(Memory, GivesBlocksThatDoNotOverlapAsOthersComeAndGo) {
  std::mt19937 random(1);
  std::vector<std::pair<std::shared_ptr<std::byte>, std::size_t>> blocks(24);
  for (int turn = 0; turn < 600; ++turn) {
    const std::size_t number = random() % blocks.size();
    auto& [start, bytes] = blocks[number];
    ASSERT_TRUE(bytes == 0 || std::memcmp(start.get(), start.get() + 1, bytes - 1) == 0);
    ASSERT_TRUE(bytes == 0 || *start == static_cast<std::byte>(number));
    bytes = 1 + random() % (1 << 19);
    start = allocate(bytes);
    std::memset(start.get(), static_cast<int>(number), bytes);
  }
}

TEST_F(Parallel, RethrowsTheLowestFailure) {
  try {
    parallel_for(100, [](std::int64_t task) {
      if (task >= 7) throw Error("task {}", task);
    });
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "task 7");
  }
}

TEST(Text, ReadsWell) {
  EXPECT_EQ(with_commas(-123), "-123");
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
  EXPECT_EQ(counted(1, "tensor"), "1 tensor");
  EXPECT_EQ(counted(2000, "tensor"), "2,000 tensors");
  EXPECT_EQ(listed({"a", "b", "c"}, 2), "a, b and 1 more");
  EXPECT_EQ(split(",a,", ','), (Names{"", "a", ""}));
  EXPECT_EQ(lower_case("Ab\xc3\x84"), "ab\xc3\x84");
}

}  // namespace
}  // namespace whydiff
