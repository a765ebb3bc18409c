#include "commands/compare/shard_bytes.h"

#include <gtest/gtest.h>

#include <bit>

#include "align/facts.h"
#include "core/error.h"
#include "findings/facts/soak.h"

namespace whydiff {
namespace {

std::string bytes_of(const Report& report) { return to_bytes({7, {.reports = {{3, report}}}}, "/home/./"); }

TEST(Shards, CarryFactsAndEveryBitWithoutTheOmittedText) {
  constexpr std::uint64_t kNanWithPayload = 0xfff8'0000'0000'0123;
  const Misfit misfit{"/home/./npu/x.npy", {2, 3}, Misfit::Transposed{{1, 0}}};
  const Report sent{.tensors = {{.score = std::bit_cast<double>(kNanWithPayload)}},
                    .notes = {AlignFact{align_facts::LeftInDoubt{misfit, 5}}}};
  const Report got = from_bytes(bytes_of(sent)).done.reports.at(3);
  EXPECT_EQ(std::bit_cast<std::uint64_t>(got.tensors.at(0).score.value()), kNanWithPayload);
  EXPECT_TRUE(got.tensors.at(0).problem.empty());
  const auto* note = find_fact<AlignFact, align_facts::LeftInDoubt>(got.notes);
  ASSERT_NE(note, nullptr);
  EXPECT_EQ(note->first.origin, "npu/x.npy");
  EXPECT_EQ(std::get<Misfit::Transposed>(note->first.why).order, (Shape{1, 0}));
  EXPECT_EQ(note->others, 5);
}

TEST(Shards, RefuseAFactOfAnotherCommand) { EXPECT_THROW(bytes_of({.notes = {SoakFact()}}), std::logic_error); }

TEST(Shards, RefuseBytesThatAreCutShort) {
  const std::string bytes = bytes_of({"compare"});
  for (std::size_t size = 0; size < bytes.size(); ++size) EXPECT_THROW(from_bytes(bytes.substr(0, size)), Error);
}

}  // namespace
}  // namespace whydiff
