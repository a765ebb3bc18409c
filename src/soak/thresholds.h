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

/// A value may always be off by this share of itself or of its tensor's RMS: a few roundoffs of bf16.
constexpr double kRounding = 0x1p-7;
/// Two results within this share of their peak are the same: threads may sum f32 in another order.
constexpr double kSameness = 0x1p-20;
/// A device's noise may be this many times the most that the baseline showed.
constexpr double kNoiseMargin = 4;
/// Near ties may flip this share of a baseline's integers, if they do so again in a new process.
constexpr double kFlippedShare = 0.01;
/// What a quantized model's baseline must meet. Healthy int8 transformers miss the usual requirement on some inputs.
constexpr double kQuantizedCosine = 0.95;
constexpr double kQuantizedRelativeL2 = 0.3;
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

/// A retry cures a fault if it runs clean for as long as would have shown it this many times.
constexpr std::int64_t kCureChances = 5;
constexpr std::int64_t kLeastRetry = 200;
/// Any further stream may take this many seconds, however short the first one was.
constexpr double kLeastExtraSeconds = 10;
/// After a hang, a retry waits this many times the longest latency, and at least these seconds.
constexpr double kHangLatencies = 50;
constexpr double kLeastHangSeconds = 5;

}  // namespace whydiff::soak_thresholds
