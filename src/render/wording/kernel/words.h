#pragma once

#include "findings/facts/kernel.h"
#include "render/wording/wording.h"

namespace whydiff::kernel_facts {

// runs.cpp
void word(const BuildFailed& fact, const Finding& finding, Wording& wording);
void word(const RunDied& fact, const Finding& finding, Wording& wording);
void word(const Overrun& fact, const Finding& finding, Wording& wording);
void word(const ExperimentDied& fact, const Finding& finding, Wording& wording);
void word(const ConvertedArgument& fact, const Finding& finding, Wording& wording);
void word(const ChosenWorkGroup& fact, const Finding& finding, Wording& wording);
void word(const IdleState& fact, const Finding& finding, Wording& wording);
void word(const NeverWritten& fact, const Finding& finding, Wording& wording);
void word(const NonFiniteEnd& fact, const Finding& finding, Wording& wording);
void word(const ExcusedFlips& fact, const Finding& finding, Wording& wording);
void word(const SensitiveToContraction& fact, const Finding& finding, Wording& wording);
void word(const BorrowedDouble& fact, const Finding& finding, Wording& wording);
void word(const NoDoubleReference& fact, const Finding& finding, Wording& wording);
void word(const NoDoubleTarget& fact, const Finding& finding, Wording& wording);
void word(const OnlyFloatsDiffer& fact, const Finding& finding, Wording& wording);
void word(const NoSettlingRuns& fact, const Finding& finding, Wording& wording);

// verdicts.cpp
void word(const UnwrittenResults& fact, const Finding& finding, Wording& wording);
void word(const UnequalRepeats& fact, const Finding& finding, Wording& wording);
void word(const WrongStep& fact, const Finding& finding, Wording& wording);
void word(const FastMathLoss& fact, const Finding& finding, Wording& wording);
void word(const ChaoticLaunch& fact, const Finding& finding, Wording& wording);
void word(const Chaos& fact, const Finding& finding, Wording& wording);
void word(const SumsTooLong& fact, const Finding& finding, Wording& wording);
void word(const NothingToJudge& fact, const Finding& finding, Wording& wording);
void word(const UnexplainedParting& fact, const Finding& finding, Wording& wording);
void word(const WithinRounding& fact, const Finding& finding, Wording& wording);

// trajectories.cpp
void word(const Jump& fact, const Finding& finding, Wording& wording);
void word(const SteadyGrowth& fact, const Finding& finding, Wording& wording);
void word(const OnlyNonFinite& fact, const Finding& finding, Wording& wording);
void word(const CloseTrajectories& fact, const Finding& finding, Wording& wording);
void word(const NoTrajectory& fact, const Finding& finding, Wording& wording);
void word(const UnpairedTrajectories& fact, const Finding& finding, Wording& wording);
void word(const TargetEndsEarly& fact, const Finding& finding, Wording& wording);
void word(const UnequalLengths& fact, const Finding& finding, Wording& wording);
void word(const NoiseLeftOut& fact, const Finding& finding, Wording& wording);
void word(const NothingWasRerun& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff::kernel_facts
