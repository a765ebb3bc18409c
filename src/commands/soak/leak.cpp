#include <algorithm>
#include <array>
#include <cmath>

#include "commands/soak/findings.h"
#include "commands/soak/thresholds.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;
using soak_facts::Resource;

struct Gauge {
  Resource resource;
  std::int64_t ledger::Reading::*amount;
  bool is_memory;
};

constexpr std::array<Gauge, 4> kGauges{{
    {Resource::descriptors, &ledger::Reading::descriptors, false},
    {Resource::threads, &ledger::Reading::threads, false},
    {Resource::memory, &ledger::Reading::resident_bytes, true},
    {Resource::allocated_memory, &ledger::Reading::allocated_bytes, true},
}};

/// Where the second half of a stream is looked at.
constexpr std::array<double, 5> kPoints{0.5, 0.625, 0.75, 0.875, 0.97};
/// Growth is steady if no part has less than this share of the average.
constexpr double kLeastPace = 0.25;
/// And if it is this many times any fall after the first quarter: memory that rises and falls drifts upward by chance.
constexpr std::int64_t kLeastGrowthToFall = 2;
/// A stream that outgrew its limit is judged even if it was short.
constexpr int kLeastReadingsWhenOutgrown = 10;

struct Growth {
  /// Over the second half of the stream.
  std::int64_t amount = 0;
  double per_request = 0;
  bool is_steady = false;
};

/// Each point counts the least that was held from there on, so that garbage awaiting collection does not.
Growth growth_of(const ledger::Ledger& ledger, const Gauge& gauge) {
  if (ledger.reading_count < (ledger.outgrew ? kLeastReadingsWhenOutgrown : kLeastReadings)) return {};
  const std::span readings(ledger.readings.data(), ledger.reading_count);
  std::array<std::int64_t, kPoints.size()> held{};
  std::array<std::int64_t, kPoints.size()> requests{};
  for (std::size_t i = 0; i < kPoints.size(); ++i) {
    const std::span rest = readings.subspan(static_cast<std::size_t>(kPoints[i] * readings.size()));
    held[i] = std::ranges::min(rest, {}, gauge.amount).*gauge.amount;
    requests[i] = rest.front().finished;
  }
  const std::int64_t amount = held.back() - held.front();
  Growth growth{amount, static_cast<double>(amount) / static_cast<double>(requests.back() - requests.front()),
                amount > 0};
  for (std::size_t i = 1; i < kPoints.size(); ++i) {
    if (held[i] - held[i - 1] < kLeastPace * growth.per_request * (requests[i] - requests[i - 1]))
      growth.is_steady = false;
  }
  std::int64_t peak = 0;
  for (const ledger::Reading& reading : readings.subspan(readings.size() / 4)) {
    peak = std::max(peak, reading.*gauge.amount);
    if (kLeastGrowthToFall * (peak - reading.*gauge.amount) > amount) growth.is_steady = false;
  }
  return growth;
}

std::int64_t least_leak(const Gauge& gauge) { return gauge.is_memory ? kLeakBytes : kLeakCount; }

std::int64_t least_suspect(const Gauge& gauge) { return gauge.is_memory ? kSuspectBytes : kLeakCount / 2; }

}  // namespace

std::optional<soak_facts::Leak> leak(const StreamTrial& trial) {
  const ledger::Ledger& ledger = *trial.ledger;
  for (const Gauge& gauge : kGauges) {
    const Growth growth = growth_of(ledger, gauge);
    if (!growth.is_steady || growth.amount < least_leak(gauge)) continue;
    const ledger::Reading& last = ledger.readings[ledger.reading_count - 1];
    return soak_facts::Leak{gauge.resource,     growth.per_request, last.finished, ledger.readings[0].*gauge.amount,
                            last.*gauge.amount, ledger.outgrew};
  }
  return std::nullopt;
}

Finding leak_finding(const soak_facts::Leak& leak) {
  // Where the trend, drawn backwards, meets the level at the start.
  const std::int64_t start =
      leak.requests - std::llround(static_cast<double>(leak.at_end - leak.at_start) / leak.per_request);
  return {.cause = Cause::leak,
          .wrong_side = WrongSide::target,
          .request = std::clamp<std::int64_t>(start, 1, leak.requests),
          .facts = {SoakFact{leak}}};
}

bool is_still_growing(const StreamTrial& trial) {
  return std::ranges::any_of(kGauges, [&](const Gauge& gauge) {
    const Growth growth = growth_of(*trial.ledger, gauge);
    return growth.is_steady && growth.amount >= least_suspect(gauge);
  });
}

std::optional<std::int64_t> requests_to_confirm_leak(const StreamTrial& trial) {
  std::optional<std::int64_t> requests;
  for (const Gauge& gauge : kGauges) {
    const Growth growth = growth_of(*trial.ledger, gauge);
    if (growth.amount < (growth.is_steady ? least_suspect(gauge) : least_leak(gauge))) continue;
    // Only the second half counts, and the pace may be half of what it seemed.
    const std::int64_t to_show = std::llround(kLongerStream * least_leak(gauge) / growth.per_request);
    requests = std::max({requests.value_or(kLeastLongerStream), kLongerStream * trial.ledger->finished, to_show});
  }
  return requests;
}

}  // namespace whydiff
