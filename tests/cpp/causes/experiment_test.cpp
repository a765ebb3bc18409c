#include "causes/experiment.h"

#include <gmock/gmock.h>

#include <cmath>
#include <memory>

namespace whydiff {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Harm off_by(double error) { return {error > 0.05, error > 0.05, error, error}; }

Trial always(const std::optional<Outcome>& outcome) {
  return [outcome] { return outcome; };
}

/// "y" fails in the runs that are marked with an x.
Trial in_turn(const std::string& marks) {
  return [marks, run = std::make_shared<std::size_t>()] { return Outcome{{"y", {marks.at((*run)++) == 'x'}}}; };
}

TEST(Experiment, ConfirmsOnlyWhatOutdoesTheControl) {
  Experiment experiment(always(Outcome{{"clean", off_by(0)},
                                       {"noisy", off_by(0.04)},
                                       {"outdone", off_by(0.1)},
                                       {"passing", off_by(0)},
                                       {"ruined", off_by(HUGE_VAL)}}));
  EXPECT_THAT(experiment.spoiled_by(always(Outcome{{"clean", off_by(0.06)},
                                                   {"noisy", off_by(0.06)},
                                                   {"outdone", off_by(0.3)},
                                                   {"passing", off_by(0.04)},
                                                   {"ruined", off_by(HUGE_VAL)},
                                                   {"uncontrolled", off_by(1)}})),
              ElementsAre("clean", "outdone"));
}

TEST(Experiment, APartCountsOnlyWhileTheWholePasses) {
  Experiment experiment(always(Outcome{{"y", {true, false, 0.04, 0.1}}}));
  EXPECT_THAT(experiment.spoiled_by(always(Outcome{{"y", {true, false, 0.04, 1}}})), ElementsAre("y"));
  EXPECT_THAT(experiment.spoiled_by(always(Outcome{{"y", {true, true, 0.06, 1}}})), IsEmpty());
}

TEST(Experiment, ARunThatCannotBeMadeShowsNothing) {
  const Trial failing = always(Outcome{{"y", off_by(1)}});
  const Trial passing = always(Outcome{{"y", off_by(0)}});
  EXPECT_THAT(Experiment(always(std::nullopt)).spoiled_by(failing), IsEmpty());
  EXPECT_THAT(Experiment(passing).spoiled_by(always(std::nullopt)), IsEmpty());
  EXPECT_THAT(Experiment(always(std::nullopt)).cured_by(passing).value().cured, IsEmpty());
  EXPECT_FALSE(Experiment(failing).cured_by(always(std::nullopt)));
}

TEST(Experiment, ACureNeedsEveryRunToAgree) {
  struct Case {
    std::string control;
    std::string intervention;
    Names cured;
    Names uncured;
  };
  for (const auto& [control, intervention, cured, uncured] : std::vector<Case>{
           {"xxx", "...", {"y"}, {}},
           {"...", "...", {}, {}},
           {"xx.", "...", {}, {}},
           {"xxx", "..x", {}, {"y"}},
           {"", "x", {}, {"y"}},
       }) {
    const Experiment::Cure cure = Experiment(in_turn(control), 3).cured_by(in_turn(intervention)).value();
    EXPECT_EQ(std::tie(cure.cured, cure.uncured), std::tie(cured, uncured)) << control << " " << intervention;
  }
}

TEST(Experiment, SoDoesAConfirmation) {
  EXPECT_THAT(Experiment(in_turn("..."), 3).spoiled_by(in_turn("xxx")), ElementsAre("y"));
  EXPECT_THAT(Experiment(in_turn("..x"), 3).spoiled_by(in_turn("xxx")), IsEmpty());
  EXPECT_THAT(Experiment(in_turn("..."), 3).spoiled_by(in_turn("xx.")), IsEmpty());
}

TEST(Experiment, RunsTheControlOnceAndOnlyWhenNeeded) {
  int runs = 0;
  Experiment experiment([&] {
    ++runs;
    return Outcome{{"y", off_by(0)}};
  });
  experiment.spoiled_by(always(Outcome{{"y", off_by(0.01)}}));
  EXPECT_EQ(runs, 0);
  for (int i = 0; i < 2; ++i) experiment.spoiled_by(always(Outcome{{"y", off_by(1)}}));
  EXPECT_EQ(runs, 1);
}

}  // namespace
}  // namespace whydiff
