#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "findings/facts/judge.h"
#include "findings/soak_results.h"

namespace whydiff {

/// Requests, and the calls of a baseline, count from 1.
namespace soak_facts {

// Wrong outputs.

enum class Recurrence : std::uint8_t { once, every, burst, periodic, one_request, irregular };

/// Which requests of one model they are.
struct WrongRequests {
  Recurrence recurrence = Recurrence::once;
  std::int64_t count = 0;
  /// How many that model got.
  std::int64_t total = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
  /// Of `periodic`: the step, in that model's requests.
  std::int64_t period = 0;
  /// Of `one_request`: its place in the pool.
  std::int64_t place = 0;
};

/// What they returned. Up to `mixed`, it is an output that is right for some other request, or under another name.
enum class Returned : std::uint8_t {
  single,
  other_output,
  frozen,
  lag,
  own_previous,
  mixed,
  corrupt,
  unwritten,
  missing
};

/// Whose output the first wrong request returned.
struct Source {
  /// 0 if it is from before the stream.
  std::int64_t request = 0;
  /// Each is set if it is not that of the wrong request.
  std::string model;
  std::string output;
  bool was_in_flight = false;
};

struct WrongOutputs {
  std::string model;
  bool has_other_models = false;
  std::string output;
  WrongRequests requests;
  Returned returned = Returned::corrupt;
  /// Of foreign outputs: whether they are old rather than swapped, and of `lag`, by how many requests.
  bool is_stale = false;
  std::int64_t lag = 0;
  Source source;
};

/// The first of them has the wrong shape.
struct WrongShape {
  Shape expected;
  Shape got;
};

/// The wrong values of the first of them.
struct WrongValues {
  std::int64_t count = 0;
  std::int64_t total = 0;
  /// Set if they are several, and all this.
  std::optional<double> fill;
  /// Whether they are those of another request's output.
  bool are_borrowed = false;
};

/// Blank or damaged outputs that merely follow from the foreign ones.
struct AlsoDamaged {
  std::int64_t count = 0;
  std::int64_t first = 0;
};

/// How to give an input to `whydiff run`. Neither is set if that cannot be done.
struct InputOrigin {
  std::optional<std::uint64_t> seed;
  std::optional<std::string> sample;
};

/// The same inputs are wrong every time, with a stream or without.
struct FollowsInput {
  InputOrigin origin;
};

// What ends a stream.

enum class Activity : std::uint8_t { creating, running, releasing };

/// The runtime gave an error, or the runner an exception, for a request.
struct Refused {
  std::string spec;
  bool is_runner = false;
  Activity activity = Activity::running;
  std::int64_t request = 0;
  /// Of a runner.
  std::string exception;
  Names log;
  /// Set if it will create just this many.
  std::optional<std::int64_t> limit;
};

/// What was going on when the worker died or stalled.
struct InFlight {
  std::vector<std::int64_t> requests;
  /// Of the finding's request.
  Activity activity = Activity::running;
  std::int64_t finished = 0;
  bool is_runner = false;
};

enum class Resource : std::uint8_t { descriptors, threads, memory, allocated_memory };

/// Steady growth to the end of a stream.
struct Leak {
  Resource resource = Resource::memory;
  double per_request = 0;
  std::int64_t requests = 0;
  std::int64_t at_start = 0;
  std::int64_t at_end = 0;
  /// Whether --max-growth ended the stream.
  bool was_stopped = false;
};

/// Beside another fault. It may be the reason, or only a cache that was still filling.
struct AlsoGrew {
  Leak growth;
};

// What further streams showed.

/// The plainer pattern of a stream of one request at a time.
struct WithOneRequest {
  WrongOutputs outputs;
};

struct Retries {
  /// Of the stream that failed.
  SoakResults::Handling handling;
  std::vector<SoakResults::Retry> retries;
  SoakResults::Control control;
  /// False for a runner without new_request().
  bool has_policies = true;
};

// The baseline: the target's outputs, taken one request at a time. A fault that only it saw is a finding.

struct BaselineFailed {
  std::int64_t call = 0;
  judge_facts::WorkerFailed failure;
};

struct BaselineWrong {
  std::int64_t call = 0;
  std::string spec;
  std::string model;
};

/// It was trusted, though it misses the accuracy requirement.
struct BaselineInaccurate {
  std::string model;
  Metrics metrics;
};

/// The reference's outputs took its place in these calls.
struct BaselineReplaced {
  std::string model;
  std::vector<std::int64_t> calls;
};

// A pass, and what keeps a soak from one.

struct StayedRight {
  std::int64_t requests = 0;
  bool could_show_leak = false;
};

/// Growth that is not shown to be a leak, nor to be harmless.
struct UnsettledGrowth {
  std::int64_t requests = 0;
  /// The length of a stream that would tell. Nothing if --max-growth ended this one.
  std::optional<std::int64_t> needed;
};

struct UncheckedOutputs {
  std::string model;
  Names outputs;
};

/// Inputs that were dropped, as their outputs are too like another's. It is a gap if just one is left.
struct AlikeInputs {
  std::string model;
  std::int64_t dropped = 0;
  std::int64_t used = 0;
};

// Notes.

/// Outputs that are too alike for all inputs to show a stale one.
struct UnvaryingOutputs {
  Names outputs;
};

/// A longer stream was run, as something still grew at the end of the first.
struct LongerStream {
  enum class Outcome : std::uint8_t { fault, grew_little, levelled_off };

  std::int64_t requests = 0;
  Outcome outcome = Outcome::levelled_off;
};

/// OpenVINO was given PERFORMANCE_HINT=THROUGHPUT.
struct ThroughputHint {};

/// The runner has no new_request().
struct NoRequests {
  bool asked_for_fresh = false;
};

/// The other inputs were made from the one that was given, by rotating this tensor's values.
struct RotatedInput {
  std::string input;
};

struct FewerSamples {
  std::int64_t used = 0;
  std::int64_t given = 0;
};

/// A copy of the model that declares this batch was run.
struct Rebatched {
  std::string model;
  int batch = 1;
};

using Any =
    std::variant<WrongOutputs, WrongShape, WrongValues, AlsoDamaged, FollowsInput, Refused, InFlight, Leak, AlsoGrew,
                 WithOneRequest, Retries, BaselineFailed, BaselineWrong, BaselineInaccurate, BaselineReplaced,
                 StayedRight, UnsettledGrowth, UncheckedOutputs, AlikeInputs, UnvaryingOutputs, LongerStream,
                 ThroughputHint, NoRequests, RotatedInput, FewerSamples, Rebatched>;

}  // namespace soak_facts

using SoakFact = soak_facts::Any;

}  // namespace whydiff
