#include <atomic>
#include <thread>

#include "../core/scratch_folder.h"
#include "core/error.h"
#include "core/parallel.h"
#include "core/text.h"
#include "platform/output.h"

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
  fs::create_symlink(path("real"), path("link"));
  write_file(path("link"), "new");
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

TEST_F(Parallel, RunsEachTaskOnceAndNestedOnesInline) {
  std::vector<std::atomic<int>> runs(300);
  parallel_for(30, [&](std::int64_t outer) {
    const auto thread = std::this_thread::get_id();
    parallel_for(10, [&](std::int64_t inner) { runs[outer * 10 + inner] += std::this_thread::get_id() == thread; });
  });
  for (const std::atomic<int>& count : runs) EXPECT_EQ(count, 1);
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
