#pragma once

#include <cstddef>
#include <cstdint>

namespace whydiff::kernel {

// Single steps.

/// A shared state's floats shrink by a random share of up to this: enough to redraw every rounding error, too little
/// to leave the state's neighbourhood. They never grow, so an index computed from one stays in range.
constexpr double kJitter = 0x1p-9;
/// Scrambled states shrink by up to this, so that nothing in them is smooth or equal.
constexpr double kScramble = 0.5;
/// Jittered copies of each state, from which its rounding noise is measured; fewer if the buffers are large.
constexpr std::size_t kCopies = 16;
constexpr std::size_t kFewCopies = 8;
constexpr std::int64_t kManyValues = std::int64_t{1} << 20;
/// States from the reference's run. With kCopies that makes about 1,000 samples.
constexpr std::int64_t kMostStates = 64;
constexpr std::int64_t kFewestStates = 4;
/// The score above which a step is wrong, when a double build measures the noise. Healthy kernels stay below 2.
constexpr double kLimit = 4;
/// Without one, the noise is only estimated.
constexpr double kLimitWithoutTruth = 8;
/// In double there is room to spare: a constant that is off by 1e-6 scores in the millions.
constexpr double kLimitInDouble = 1000;
/// One sample this many times over the limit convicts by itself, unless it sits on a branch's boundary.
constexpr double kOutlier = 4;
/// Nudges, in ulps, that cross a boundary which rounding could have crossed, but not a misplaced one.
constexpr int kBoundaryNudges[] = {4, 64, 16, 64, 2, 64, 16, 64, 4, 16, 64, 64};
/// A nudge that moves the reference by this share of the target's error shows that the sample sits on a boundary.
constexpr double kBoundaryShare = 0.25;
/// A gross jump must be this many times the usual element's noise, since a residual is noise in its leading digits.
constexpr double kGrossNoise = 1000;
/// The nudge with which rounding noise is estimated: it redraws the roundings, and its square is negligible.
constexpr int kRoughnessNudge = 128;
/// A double build that is this much further from the float one than their noise computes something else.
constexpr double kImplausibleTruth = 1000;
/// With nothing to jitter, the noise comes from one sample, and may be this much too low.
constexpr double kLoneSampleMargin = 4;
/// Flushing to zero is legal, so errors below this multiple of the smallest normal number never count.
constexpr double kFlushMargin = 1024;
/// Repeats may differ by this many times the noise of a sum of one term for each work item.
constexpr double kRepeatLimit = 8;
/// An element counts as unwritten only if it is in this many samples of one state, which a flipped branch is not.
constexpr std::size_t kWriteProbes = 4;
/// The steps of the target's own run that look worst are judged as shared states too.
constexpr std::int64_t kMostSuspects = 32;
/// So are those in which one element's error is this many times its usual one, however small the element is.
constexpr double kProminence = 32;
/// Where the smallest visible defect is larger than this, a launch amplifies rounding so much that it cannot be judged.
constexpr double kBlindDefect = 1e-2;

// Whole runs.

/// Runs have parted when they differ by this share of an item's size: in the third digit, and far above rounding.
constexpr double kParted = 1e-3;
/// A perturbation that grows this much is amplified exponentially: shear, as in an orbit, rarely gets there.
constexpr double kChaoticGain = 1000;
/// Rounding explains a separation if the reference's own variants come within this factor of it.
constexpr double kRivalMargin = 30;
/// A separation that grows this much in one step has met a branch.
constexpr double kSuddenGain = 100;
/// Perturbed runs that look for fixed points: the fewest, and the most. Twelve miss one of two with odds of 1 in 2,000.
constexpr int kFewestSettlingRuns = 4;
constexpr int kMostSettlingRuns = 12;
/// Those runs are this many times as long as the case, since a transient that parts the sides can outlast it.
constexpr int kSettlingLength = 4;
/// Fixed points are different if they are this share of the item's size apart.
constexpr double kDistinctPoints = 0.05;

// Saved trajectories. Sizes are in unit roundoffs of the item's size.

/// What rounding may amount to at the start, for fine frames and for coarse ones.
constexpr double kRoundingSize = 128;
constexpr double kCoarseRoundingSize = 512;
/// A bias must show before the state has moved by this share of its range, so before chaos has had time to act, and
/// within this many frames. The first of them must multiply the separation by this much.
constexpr double kOnsetTravel = 0.5;
constexpr std::size_t kOnsetFrames = 8;
constexpr double kOnsetGain = 3;
/// What one step's rounding may add, on both sides together.
constexpr double kStepRounding = 4;
/// What a frame adds to a difference is no noise if it is this many times the difference's scatter. Rounding gives
/// about 1, however many steps a frame skips.
constexpr double kBiasOverScatter = 16;
/// A frame that moves the state by more than this share of its range comes from a map, or skips many steps.
constexpr double kCoarseMove = 0.05;
/// Growth in one frame that counts as a jump, for fine frames and for coarse ones.
constexpr double kJumpGain = 32;
constexpr double kCoarseJumpGain = 1000;
/// The frames on each side of a leap that show how much the problem itself can amplify in one.
constexpr std::size_t kNearFrames = 4;
/// Chaos is uneven, so a leap is a jump only if this many more frames at that rate would not make it either.
constexpr double kGainSpread = 2;
/// Failing those, this many of the reference's returns to an earlier state show it, unless more than this share of
/// them part within a frame.
constexpr std::size_t kRecurrences = 16;
constexpr double kUnrelatedRecurrences = 0.125;
/// Nor do they count if more than this share of the items that part in that frame, or the next, fail so.
constexpr double kUnpredictableItems = 0.25;
/// Growth over the second half of the way to parting that no drift reaches: the cube of time gives 8.
constexpr double kExponentialGain = 10;
/// At this separation two runs have nothing to do with each other.
constexpr double kUnrelated = 0.1;
/// Even then they may be closer for a frame or two, but rarely this close.
constexpr double kChanceCloseness = 0.01;

// The single variables of saved trajectories.

/// A variable shows in this many frames whether it is a quantity or noise.
constexpr std::size_t kTrialFrames = 16;
/// A curve is this many times its scatter in them. Noise that is summed twice, as in a position, stays below 200.
constexpr double kSmoothness = 1000;
/// No value of a variable that is clear of zero is below this share of its largest.
constexpr double kClearOfZero = 0.1;
/// What rounding in f32 may leave of a zero, as a share of the largest value. Where nothing else tells noise from a
/// quantity, it is held against 1, since people choose units in which what matters is not that small.
constexpr double kResidue = 0x1p-17;
/// However rough a quantity is, a jump of 128 times this share of its size is no rounding. That is 0.4%.
constexpr double kCoarsestResolution = 0x1p-15;
/// The resolution of printed values, over their error: a jump is then 8 units of the last digit.
constexpr double kPrintedResolution = 1.0 / 16;

// Cost.

/// The most values in a case's buffers, and in its results, for which the samples fit in a few GiB.
constexpr std::int64_t kMostValues = std::int64_t{1} << 25;
constexpr std::int64_t kMostResultValues = std::int64_t{1} << 22;
/// The values that the samples of a check, or the recorded steps of a run, may hold together.
constexpr std::int64_t kValueBudget = std::int64_t{1} << 23;
constexpr std::int64_t kMostRecordedSteps = 20000;
/// Seconds that one check may take before it makes do with fewer samples or is skipped.
constexpr double kCheckSeconds = 15;
/// What a report lists.
constexpr std::size_t kMostItems = 4096;
constexpr std::size_t kMostCurves = 16;
constexpr std::size_t kCurvePoints = 200;

}  // namespace whydiff::kernel
