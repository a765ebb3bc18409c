#pragma once

#include <cstdint>

/// The numbers that a soak turns on. docs/soak.md explains them in context.
namespace whydiff::soak_thresholds {

/// Enough to overlap on any device, and few enough for those that have a handful.
constexpr int kDefaultRequests = 4;
constexpr std::int64_t kDefaultIterations = 1000;
/// No input comes back within half as many requests, so a shorter lag names its source.
constexpr int kLeastSamples = 16;
/// Each costs a run of the reference.
constexpr int kMostSamples = 256;

/// A value may always be off by this share of itself or of its part's scale: a few roundoffs of bf16.
constexpr double kRounding = 0x1p-7;
/// But where values share an offset, by no more than this share of their range: an eighth of a normal deviation.
constexpr double kRoundingOfRange = 0x1p-5;
/// Values that crowd below this are a saturated sigmoid's or the like, and have no offset.
constexpr float kLeastOffset = 2;
/// A part has a scale of its own if chance makes it so small once in 2 to this power, as large outputs have millions.
constexpr double kChanceBits = 24;
/// So many empty powers of two set a band of magnitudes apart, as a mask of -100 is from logits.
constexpr int kLeastGapOctaves = 3;
/// Two results within this share of their peak are the same: threads may sum f32 in another order.
constexpr double kSameness = 0x1p-20;
/// A device's noise may be this many times the most that the baseline showed.
constexpr double kNoiseMargin = 4;
/// The largest of fewer errors understates the noise, so the margin is doubled.
constexpr std::int64_t kManyErrors = 256;
/// With fewer than these, the errors of the next larger values count too: up to this many times their own, if they are
/// at least that share of the number.
constexpr std::int64_t kLeastErrors = 16;
constexpr std::int64_t kFewErrorsMargin = 4;
/// The baseline stops asking new processes whether an error is the device's own once this many have said no.
constexpr int kMostDenials = 2;
/// Near ties may flip this share of a baseline's integers, if they do so again in a new process.
constexpr double kFlippedShare = 0.01;
/// What a quantized model's baseline must meet. Healthy int8 transformers miss the usual requirement on some inputs.
constexpr double kQuantizedCosine = 0.95;
constexpr double kQuantizedRelativeL2 = 0.3;
/// One token's row is off by up to 0.45 in int8 MiniLM on two healthy runtimes, and a part that is zeroed by 1.
constexpr double kQuantizedPartLevel = 0.75;
/// The samples that the baseline runs twice, to measure how steady the device is.
constexpr int kRepeats = 4;

/// Fewer readings show no trend.
constexpr int kLeastReadings = 16;
/// Steady growth of this much memory in the second half of a stream is worth a longer one, as is any of the next.
constexpr std::int64_t kSuspectBytes = 256 << 10;
/// Allocators creep by less.
constexpr std::int64_t kLeakBytes = 2 << 20;
/// Of descriptors or threads. Thread pools start a few late.
constexpr std::int64_t kLeakCount = 8;
/// A cache must level off in a stream this many times as long, and of at least so many requests.
constexpr std::int64_t kLongerStream = 4;
constexpr std::int64_t kLeastLongerStream = 4000;
/// A stream of this many seconds is long enough to judge by itself.
constexpr double kLongStreamSeconds = 300;

/// A retry is clean if it has no fault for as long as would have shown it this many times.
constexpr std::int64_t kCureChances = 5;
constexpr std::int64_t kLeastRetry = 200;
/// A cure stays clean while, in turns with it, the fault recurs in this many streams with the first settings, and fails
/// to in at most that many. Whatever the rate of a fault that no setting affects, that has a chance below 1 in 1,000.
constexpr int kRecurrences = 6;
constexpr int kMostMisses = 1;
/// For a leak, which is a trend over a whole stream, and for a limit, which must recur at the same count.
constexpr int kSteadyRecurrences = 2;
/// A limit on memory moves by up to this share from one process to the next.
constexpr double kLimitSpread = 0.1;
/// A miss shows that the fault came early by luck, so later streams are this many times as long.
constexpr std::int64_t kLongerAfterMiss = 4;
/// Those streams may take this many times as long as the failed one did with its loading, and at least these seconds.
constexpr double kControlTimes = 20;
constexpr double kLeastControlSeconds = 120;
/// Any further stream may take this many seconds, however short the first one was.
constexpr double kLeastExtraSeconds = 10;
/// After a hang, a retry waits this many times the longest latency, and at least these seconds.
constexpr double kHangLatencies = 50;
constexpr double kLeastHangSeconds = 5;

}  // namespace whydiff::soak_thresholds
