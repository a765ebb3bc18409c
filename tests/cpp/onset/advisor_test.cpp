#include "onset/advisor.h"

#include <gtest/gtest.h>

#include <cmath>

namespace whydiff {
namespace {

using namespace onset_facts;

constexpr double kBlank = -1;

/// Rows named "a", "b" and so on with those errors. The last is the output.
class Levels : public MeasuredRows {
 public:
  explicit Levels(const std::vector<double>& levels) {
    for (const double level : levels) {
      MeasuredRow row{std::ssize(rows), std::string(1, static_cast<char>('a' + rows.size()))};
      if (level != kBlank) std::tie(row.meets_requirement, row.level) = std::pair(level <= 0.05, level);
      rows.push_back(row);
    }
    rows.back().is_output = true;
  }

  Finding classify(std::size_t i) const override {
    return {rows[i].has_unweighed_overflow ? Cause::overflow : Cause::divergence};
  }
  std::optional<Finding> find_mismatch(std::size_t /*i*/, bool /*outputs_fail*/) const override {
    return Finding{Cause::input_mismatch};
  }
  Facts why_unmeasured(std::size_t /*i*/, std::size_t /*output*/) const override { return {}; }
  bool share_an_error(std::size_t /*earlier*/, std::size_t /*later*/) const override { return has_one_error; }

  Finding root() const {
    Report report;
    judge_rows(*this, report);
    return report.findings.at(0);
  }
  std::pair<Cause, std::string> answer() const { return {root().cause, root().tensor}; }
  Onset onset() const {
    const Finding finding = root();
    const auto* fact = find_fact<OnsetFact, Onset>(finding.facts);
    return fact != nullptr ? *fact : Onset();
  }

  bool has_one_error = false;
};

std::pair<Cause, std::string> at(Cause cause, const char* tensor) { return {cause, tensor}; }

TEST(Advisor, BlamesTheJumpThatNeverFellBack) {
  EXPECT_EQ(Levels({0, 0, 0.03, 0.06, 0.1}).answer(), at(Cause::divergence, "c"));
  EXPECT_EQ(Levels({0, 0.002, 0.002, 1}).answer(), at(Cause::divergence, "d"));
}

TEST(Advisor, ExcusesADipUnlessWhatFollowsLiesBesideIt) {
  Levels levels({0, 1, 0, 1});
  EXPECT_EQ(levels.answer(), at(Cause::divergence, "d"));
  EXPECT_EQ(levels.onset().recovered, Names{"b"});
  levels.has_one_error = true;
  EXPECT_EQ(levels.answer(), at(Cause::divergence, "b"));
  levels.has_one_error = false;
  levels.rows[2].is_beside_the_data = true;
  EXPECT_EQ(levels.answer(), at(Cause::divergence, "b"));
}

TEST(Advisor, PassesOverMasks) {
  Levels levels({0, 1, 0.3, 0.3});
  levels.rows[1].differs_only_in_masks = true;
  EXPECT_EQ(levels.answer(), at(Cause::divergence, "c"));
  EXPECT_EQ(levels.onset().masks, Names{"b"});
}

TEST(Advisor, NamesTheRowsInWhichTheErrorMayHaveStarted) {
  EXPECT_EQ(Levels({0, kBlank, kBlank, 1}).onset().uncompared, (Names{"b", "c"}));
  EXPECT_TRUE(Levels({kBlank, 1}).onset().is_first);
}

TEST(Advisor, SuspectsASmallInputErrorOnlyIfAnOutputFails) {
  for (const auto& [output, cause] : {std::pair(0.02, Cause::consistent), {1.0, Cause::input_mismatch}}) {
    Levels levels({0.02, output});
    levels.rows[0].is_input = true;
    EXPECT_EQ(levels.root().cause, cause);
  }
}

TEST(Advisor, DoubtsARuinedRowThatMayBeAnOutput) {
  Levels levels({0, 1, 0});
  levels.rows[1].may_be_output = true;
  EXPECT_EQ(levels.root().gap, Gap::outputs);
  levels.knows_outputs = true;
  EXPECT_EQ(levels.answer(), at(Cause::recovered_dip, "b"));
}

TEST(Advisor, PlacesAGapWhereNanMayHaveStarted) {
  Levels levels({0, kBlank, kBlank, kBlank});
  EXPECT_EQ(levels.answer(), at(Cause::unmeasured, "d"));
  levels.rows[2].may_hide_nan = true;
  EXPECT_EQ(levels.answer(), at(Cause::unmeasured, "c"));
}

TEST(Advisor, FailsAMarkedOverflowThatItCannotWeigh) {
  for (const double output : {0.0, 1.0}) {
    Levels levels({0, 0, 0, output});
    levels.rows[1].has_unweighed_overflow = true;
    EXPECT_EQ(levels.answer(), at(Cause::overflow, "b"));
  }
}

}  // namespace
}  // namespace whydiff
