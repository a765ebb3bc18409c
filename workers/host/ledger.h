#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

/// What a stream of requests leaves at the start of the tensor file, where it outlives the worker's crash.
///
/// After each model's `load`, whydiff sends `stage`. Its `names` are the model's outputs, and its tensors are, for each
/// sample, an array of Allowance, the inputs, the expected outputs, and an array of Limit for each of those. Settings:
/// `samples`, `inputs`, `asynchronous`.
/// Then `stream` runs the Ledger's plan. Until it replies, the worker sends a `beat` ten times a second, with the
/// settings `finished` and, once a request is overdue, `stalled`.
namespace whydiff::ledger {

/// Requests in the pools of all models together.
constexpr int kMostSlots = 1024;
/// A stream ends after this many wrong outputs, which are enough to show a pattern.
constexpr int kMostFaults = 1024;
/// The latest requests whose samples are remembered.
constexpr int kHistory = 4096;
constexpr int kMostReadings = 128;
constexpr int kMostAxes = 8;
/// Outputs are filled with this once they are checked, so that one that is not written again shows.
constexpr unsigned char kPoison = 0xff;
/// Two results can be told apart when they differ by this many times their `sameness`.
constexpr double kSeparation = 4;

struct Plan {
  /// In each model's pool.
  int requests = 1;
  /// Whether a request is created for each input.
  bool fresh = false;
  bool asynchronous = true;
  /// The stream ends at whichever of these two it reaches first.
  std::int64_t iterations = 0;
  double seconds = 0;
  /// Seconds that one request may take.
  double timeout = 0;
  /// It also ends once memory has grown by this many bytes since every request was warm.
  std::int64_t most_growth = 0;
  /// And after this many wrong outputs.
  int most_faults = kMostFaults;
};

/// How far one value may be from the expected one.
struct Limit {
  /// Within this it is that very result.
  float sameness = 0;
  /// Within this it is a rounding of that result.
  float rounding = 0;
};

/// An output has a limit for each value, or one for all.
inline const Limit& limit_at(std::span<const Limit> limits, std::int64_t position) {
  return limits[limits.size() == 1 ? 0 : position];
}

/// What holds for an output as a whole.
struct Allowance {
  /// The share of its values that may be beyond their limits.
  double mismatch = 0;
  /// Whether it depends on the input, and so must be written each time.
  bool varies = false;
};

/// NaN and Inf are near only themselves.
inline bool is_near(double expected, double got, double limit) {
  return expected == got || (std::isnan(expected) && std::isnan(got)) ||
         (std::isfinite(expected) && std::abs(got - expected) <= limit);
}

enum class Flaw : std::uint8_t {
  /// The right output for something else.
  foreign,
  corrupt,
  /// Still poisoned, or filled with one value, wholly or from some point on.
  unwritten,
  missing,
};

/// A request whose output was wrong. Requests are numbered from 1, in the order of their start.
struct Fault {
  std::int64_t request = 0;
  int slot = 0;
  int model = 0;
  int sample = 0;
  /// Among the expected ones.
  int output = 0;
  Flaw flaw = Flaw::corrupt;

  /// Whose output a foreign one is.
  struct Source {
    int model = 0;
    int sample = 0;
    int output = 0;
    /// The nearest request with that sample, or 0 if there was none yet.
    std::int64_t request = 0;
    int slot = 0;
    /// Whether the two were in flight together.
    bool overlapped = false;
  } source;

  /// Where the values lie in the tensor file. They are kept for the first of each flaw; others may have 0.
  std::int64_t offset = 0;
  int type = 0;
  int rank = 0;
  std::array<std::int64_t, kMostAxes> shape{};
};

enum class Stage : std::uint8_t { idle, creating, running, releasing };

/// One place in a pool.
struct Slot {
  Stage stage = Stage::idle;
  std::int64_t request = 0;
};

/// The first call that the runtime refused, which ends the stream. Its message is in the reply.
struct Refusal {
  Stage stage = Stage::idle;
  std::int64_t request = 0;
};

/// What the worker held after some requests.
struct Reading {
  std::int64_t finished = 0;
  std::int64_t resident_bytes = 0;
  /// Allocated, whether or not it was touched.
  std::int64_t allocated_bytes = 0;
  std::int64_t descriptors = 0;
  std::int64_t threads = 0;
};

/// Counts by the logarithm of the nanoseconds, in steps of about 1%.
struct Latencies {
  static constexpr int kStepsPerDoubling = 64;
  static constexpr int kDoublings = 52;

  std::array<std::int64_t, kStepsPerDoubling * kDoublings> counts{};
  double longest = 0;

  void add(double seconds) {
    const auto step = static_cast<std::size_t>(kStepsPerDoubling * std::log2(std::max(seconds * 1e9, 1.0)));
    ++counts[std::min(step, counts.size() - 1)];
    longest = std::max(longest, seconds);
  }

  /// The seconds that this share of the requests did not exceed.
  double quantile(double share) const {
    std::int64_t total = 0;
    for (const std::int64_t count : counts) total += count;
    std::size_t step = 0;
    for (double left = share * total; step + 1 < counts.size() && (left -= counts[step]) > 0;) ++step;
    return std::min(longest, std::exp2((step + 0.5) / kStepsPerDoubling) / 1e9);
  }
};

struct Ledger {
  Plan plan;
  std::int64_t created = 0;
  std::int64_t started = 0;
  std::int64_t finished = 0;
  /// From the first start to the latest finish.
  double seconds = 0;
  /// Whether the plan's `most_growth` ended the stream.
  bool outgrew = false;
  Refusal refusal;
  Latencies latencies;
  std::array<Slot, kMostSlots> slots{};
  /// By the request's number, modulo the size.
  std::array<std::uint16_t, kHistory> samples{};
  int fault_count = 0;
  /// Those in flight at the limit are recorded too.
  std::array<Fault, kMostFaults + kMostSlots> faults{};
  /// Evenly spaced over the requests.
  int reading_count = 0;
  std::array<Reading, kMostReadings> readings{};
};

}  // namespace whydiff::ledger
