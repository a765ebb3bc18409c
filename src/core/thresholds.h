#pragma once

#include <cstddef>

/// The main numbers that a diagnosis turns on. docs/method.md explains them in context.
namespace whydiff::thresholds {

/// An operator is wrong when its error passes this many rounding budgets. Healthy unfused ones stay under 2.
constexpr double kWrongScore = 4;
/// The least roundoff assumed of arithmetic: four times f32's, as kernels approximate and reorder at that level.
constexpr double kLeastRoundoff = 0x1p-22;
/// Sums are assumed to accumulate in f32.
constexpr double kAccumulatorRoundoff = 0x1p-24;
/// Polynomial and table approximations of exp, erf and the like are good to a few more f32 roundoffs.
constexpr double kApproximationRoundoff = 0x1p-20;
/// Values this many times smaller than a tensor's largest are also scored by themselves, or a mask would hide them.
constexpr double kSmallValueRatio = 256;
/// Fewer small values than this give no steady budget.
constexpr std::size_t kLeastSmallValues = 16;
/// One perturbed run settles a clear case; a doubtful one gets this many in all.
constexpr int kCarefulRuns = 8;
/// Perturbations are this much larger ahead of a threshold or tie, so that any flip that rounding allows is seen.
constexpr double kStepAmplitude = 4;
/// A subnormal result has underflowed when it is off by more than this share.
constexpr double kUnderflowLoss = 0.05;
/// An operator whose inputs are this many times too large is fed garbage, and is not judged by it.
constexpr double kGarbageRatio = 1000;

/// An operator is ill-conditioned when it multiplies the relative error by this much. Ordinary layers stay under 4.
constexpr double kIllConditionedGain = 10;
/// An underflow or an amplified error must do this many times the harm that rounding the same tensor does. In a
/// quantized model, any small error grows to about the same size.
constexpr double kBeyondRoundingRatio = 2;
/// Without a model, an error has fallen back when it is within this factor of its former level.
constexpr double kRecoveredRatio = 4;
/// Without a model, an error starts where it grows by this factor at once.
constexpr double kJumpRatio = 10;
/// Two tensors share an error when theirs correlate by this much, which over this many values is five standard
/// deviations.
constexpr double kSharedErrorCorrelation = 0.32;
constexpr std::int64_t kLeastToShareAnError = 256;
/// The true values must pass by this share of the error's factor. It is below 1, as the other branch may oppose them.
constexpr double kLeastCarriedShare = 0.25;
/// An error that varies by less than this share of its mean is an offset, and what varies is rounding.
constexpr double kLeastErrorSpread = 0.1;
/// Two tensors this alike are one, but for a factor.
constexpr double kCopyCosine = 0.999;
/// Attention masks that f16 cannot hold are -1e9 or below. This leaves room for the scores that are added to them.
constexpr double kLeastMask = 0.99e9;
/// Those scores change a mask's constant by less than this share.
constexpr double kMaskSpread = 1e-3;
/// An explanation of differing inputs must leave less than this relative error, which bf16 storage does.
constexpr double kInputFitResidual = 0.01;

/// Each experiment is a run of the model, so only the first findings get them.
constexpr std::size_t kMostConfirmed = 8;
constexpr int kMostShareRuns = 48;
constexpr std::size_t kSharesListed = 5;
/// Leads that turn out harmless count too.
constexpr int kMostHiddenSearches = 6;

}  // namespace whydiff::thresholds
