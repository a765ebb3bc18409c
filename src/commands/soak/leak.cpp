#include <algorithm>
#include <array>

#include "commands/soak/findings.h"
#include "commands/soak/thresholds.h"
#include "core/error.h"

namespace whydiff {
namespace {

using namespace soak_thresholds;
using ledger::Reading;

struct Resource {
  std::int64_t Reading::*amount;
  const char* key;
  const char* title;
  bool is_memory;
};

constexpr std::array<Resource, 4> kResources{{
    {&Reading::descriptors, "descriptors", "The number of open files", false},
    {&Reading::threads, "threads", "The number of threads", false},
    {&Reading::resident_bytes, "memory", "Memory", true},
    {&Reading::allocated_bytes, "allocated-memory", "Allocated memory", true},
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
Growth growth_of(const ledger::Ledger& ledger, const Resource& resource) {
  if (ledger.reading_count < (ledger.outgrew ? kLeastReadingsWhenOutgrown : kLeastReadings)) return {};
  const std::span readings(ledger.readings.data(), ledger.reading_count);
  std::array<std::int64_t, kPoints.size()> held{};
  std::array<std::int64_t, kPoints.size()> requests{};
  for (std::size_t i = 0; i < kPoints.size(); ++i) {
    const std::span rest = readings.subspan(static_cast<std::size_t>(kPoints[i] * readings.size()));
    held[i] = std::ranges::min(rest, {}, resource.amount).*resource.amount;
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
  for (const Reading& reading : readings.subspan(readings.size() / 4)) {
    peak = std::max(peak, reading.*resource.amount);
    if (kLeastGrowthToFall * (peak - reading.*resource.amount) > amount) growth.is_steady = false;
  }
  return growth;
}

std::int64_t least_leak(const Resource& resource) { return resource.is_memory ? kLeakBytes : kLeakCount; }

std::int64_t least_suspect(const Resource& resource) { return resource.is_memory ? kSuspectBytes : kLeakCount / 2; }

std::string amount_text(double amount, const Resource& resource) {
  if (!resource.is_memory) return amount < 100 ? fmt::format("{:.2g}", amount) : with_commas(std::llround(amount));
  if (amount < 1e3) return fmt::format("{:.0f} bytes", amount);
  return amount < 1e6 ? fmt::format("{:.1f} kB", amount / 1e3) : fmt::format("{:.1f} MB", amount / 1e6);
}

}  // namespace

std::optional<Finding> leak(const Trial& trial) {
  const ledger::Ledger& ledger = *trial.ledger;
  for (const Resource& resource : kResources) {
    const Growth growth = growth_of(ledger, resource);
    if (!growth.is_steady || growth.amount < least_leak(resource)) continue;
    const Reading& last = ledger.readings[ledger.reading_count - 1];
    const std::int64_t total = last.*resource.amount - ledger.readings[0].*resource.amount;
    Finding finding{Cause::leak};
    finding.wrong_side = WrongSide::target;
    // Where the trend, drawn backwards, meets the level at the start.
    finding.request =
        std::clamp<std::int64_t>(last.finished - std::llround(total / growth.per_request), 1, last.finished);
    finding.summary = fmt::format(
        "{} grows by {} with each request, and had not levelled off after {}: from {} to {}.", resource.title,
        amount_text(growth.per_request, resource), counted(last.finished, "request"),
        amount_text(ledger.readings[0].*resource.amount, resource), amount_text(last.*resource.amount, resource));
    if (ledger.outgrew)
      finding.details.emplace_back("The stream was stopped there, at the limit that --max-growth sets.");
    finding.evidence = {{"resource", std::string(resource.key)},
                        {"per_request", growth.per_request},
                        {"growth", total},
                        {"requests", last.finished}};
    finding.advice =
        "Look for what each request leaves behind, or report it to the runtime's maintainers. If it is a cache that "
        "fills later, raise --iterations past that point.";
    return finding;
  }
  return std::nullopt;
}

bool is_still_growing(const Trial& trial) {
  return std::ranges::any_of(kResources, [&](const Resource& resource) {
    const Growth growth = growth_of(*trial.ledger, resource);
    return growth.is_steady && growth.amount >= least_suspect(resource);
  });
}

std::optional<std::int64_t> requests_to_confirm_leak(const Trial& trial) {
  std::optional<std::int64_t> requests;
  for (const Resource& resource : kResources) {
    const Growth growth = growth_of(*trial.ledger, resource);
    if (growth.amount < (growth.is_steady ? least_suspect(resource) : least_leak(resource))) continue;
    // Only the second half counts, and the pace may be half of what it seemed.
    const std::int64_t to_show = std::llround(kLongerStream * least_leak(resource) / growth.per_request);
    requests = std::max({requests.value_or(kLeastLongerStream), kLongerStream * trial.ledger->finished, to_show});
  }
  return requests;
}

}  // namespace whydiff
