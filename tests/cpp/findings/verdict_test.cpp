#include "findings/verdict.h"

#include <gtest/gtest.h>

#include "findings/placement.h"

namespace whydiff {
namespace {

using namespace judge_facts;

Identity fallen_back(const std::string& label) {
  return {.label = label, .precision = DType::f32, .asked_precision = DType::f16, .placement = {{"NPU", 0, {"CPU"}}}};
}

TEST(Decide, ASideThatRanElsewhereWithdrawsAPass) {
  Report report{.target = fallen_back("npu"), .findings = {{Cause::consistent}}};
  decide(report);
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_EQ(report.verdict(), Verdict::inconclusive);
  EXPECT_EQ(*(find_fact<JudgeFact, DeviceUnused>(report.findings[0].facts)),
            (DeviceUnused{"npu", "", "NPU", {"CPU"}, true}));
  EXPECT_EQ(*(find_fact<JudgeFact, PrecisionIgnored>(report.findings[1].facts)),
            (PrecisionIgnored{"npu", "", DType::f16, DType::f32}));
}

TEST(Decide, EachSidesGapsAreAddedOnce) {
  for (const auto& [reference, gaps] : {std::pair("npu", 2), {"other", 4}}) {
    Report report{.reference = fallen_back(reference), .target = fallen_back("npu")};
    decide(report);
    decide(report);
    EXPECT_EQ(report.findings.size(), gaps);
  }
}

TEST(Placement, AFewFallenNodesAreNeverNoneNorAll) {
  EXPECT_EQ(fallen_percent(0.999), 1);
  EXPECT_EQ(fallen_percent(2.0 / 3), 33);
  EXPECT_EQ(fallen_percent(0.001), 99);
}

}  // namespace
}  // namespace whydiff
