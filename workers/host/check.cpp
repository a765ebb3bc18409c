#include "host/check.h"

#include <bit>
#include <cstring>

namespace whydiff::worker {
namespace {

/// Values are compared this many at a time, which keeps them in the cache and ends a mismatch early.
constexpr std::int64_t kChunk = 256;
/// Fewer equal values at the end of an output may be chance, or damage.
constexpr std::int64_t kShortestTail = 4;
constexpr std::int64_t kTailShare = 4;

double from_f16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  const float value = magnitude >= 0x7c00 ? std::bit_cast<float>(magnitude << 13 | 0x7f800000U)
                                          : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -value : value;
}

double from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// The packed types and the 8-bit floats are compared as the bytes that hold them.
bool is_opaque(const HostTensor& tensor) { return tensor.record.type > 16; }

std::int64_t count_of(const HostTensor& tensor) {
  const TensorRecord& record = tensor.record;
  return is_opaque(tensor) ? record.bytes : record.bytes / byte_size(record.type, {});
}

void widen(const HostTensor& tensor, std::int64_t first, std::int64_t count, double* values) {
  const auto from = [&]<typename T>(T) { return static_cast<const T*>(tensor.data) + first; };
  const auto copy = [&](auto type) { std::copy_n(from(type), count, values); };
  const auto decode = [&](auto decoder) {
    std::transform(from(std::uint16_t{}), from(std::uint16_t{}) + count, values, decoder);
  };
  switch (tensor.record.type) {
    case 1: return copy(float{});
    case 3: return copy(std::int8_t{});
    case 4: return copy(std::uint16_t{});
    case 5: return copy(std::int16_t{});
    case 6: return copy(std::int32_t{});
    case 7: return copy(std::int64_t{});
    case 10: return decode(from_f16);
    case 11: return copy(double{});
    case 12: return copy(std::uint32_t{});
    case 13: return copy(std::uint64_t{});
    case 16: return decode(from_bf16);
    default: return copy(std::uint8_t{});
  }
}

double value_at(const HostTensor& tensor, std::int64_t position) {
  double value = 0;
  widen(tensor, position, 1, &value);
  return value;
}

/// Runners often drop or add axes of extent 1.
bool same_extents(std::vector<std::int64_t> a, std::vector<std::int64_t> b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

bool is_comparable(const HostTensor& expected, const HostTensor& got) {
  const bool opaque = is_opaque(expected) || is_opaque(got);
  return (!opaque || expected.record.type == got.record.type) && same_extents(expected.record.shape, got.record.shape);
}

/// Whether at most `share` of the values are further than `limit_at` gives for their position.
template <typename Limit>
bool is_within(const HostTensor& expected, const HostTensor& got, double share, Limit limit_at) {
  if (!is_comparable(expected, got)) return false;
  const std::int64_t count = count_of(expected);
  if (expected.record.type == got.record.type) {
    if (count == 0 || std::memcmp(expected.data, got.data, got.record.bytes) == 0) return true;
    // A double cannot tell all 64-bit integers apart.
    if ((got.record.type == 7 || got.record.type == 13) && share == 0 && limit_at(0) == 0) return false;
  }
  auto spare = static_cast<std::int64_t>(share * count);
  std::array<double, kChunk> wanted;
  std::array<double, kChunk> found;
  for (std::int64_t first = 0; first < count && spare >= 0; first += kChunk) {
    const std::int64_t length = std::min(kChunk, count - first);
    widen(expected, first, length, wanted.data());
    widen(got, first, length, found.data());
    for (std::int64_t i = 0; i < length; ++i)
      spare -= ledger::is_near(wanted[i], found[i], limit_at(first + i)) ? 0 : 1;
  }
  return spare >= 0;
}

}  // namespace

bool is_same(const Expectation& expected, const HostTensor& got) {
  return is_within(expected.values, got, 0, [&](std::int64_t i) { return limit_at(expected.limits, i).sameness; });
}

bool is_confusable(const Expectation& expected, const HostTensor& other) {
  return is_within(expected.values, other, 0,
                   [&](std::int64_t i) { return ledger::kSeparation * limit_at(expected.limits, i).sameness; });
}

bool is_rounding(const Expectation& expected, const HostTensor& got) {
  return is_within(expected.values, got, expected.allowance.mismatch,
                   [&](std::int64_t i) { return limit_at(expected.limits, i).rounding; });
}

void poison(const HostTensor& tensor) {
  if (tensor.record.bytes > 0) std::memset(tensor.data, ledger::kPoison, tensor.record.bytes);
}

bool is_poisoned(const HostTensor& tensor) {
  const auto* bytes = static_cast<const unsigned char*>(tensor.data);
  // A lone byte has this value by chance.
  return tensor.record.bytes > 1 &&
         std::all_of(bytes, bytes + tensor.record.bytes, [](unsigned char byte) { return byte == ledger::kPoison; });
}

bool looks_unwritten(const Expectation& expected, const HostTensor& got) {
  const std::int64_t count = count_of(got);
  if (count == 0 || !is_comparable(expected.values, got)) return false;
  const std::int64_t width = got.record.bytes / count;
  const double fill = value_at(got, count - 1);
  const bool poisoned = is_poisoned({{"", 0, {}, 0, width}, static_cast<char*>(got.data) + got.record.bytes - width});
  // Arithmetic spreads a NaN or an Inf over a whole output too.
  if (!std::isfinite(fill) && !poisoned) return false;
  std::int64_t tail = 0;
  std::int64_t unexpected = 0;
  for (; tail < count && ledger::is_near(fill, value_at(got, count - 1 - tail), 0); ++tail) {
    unexpected += ledger::is_near(fill, value_at(expected.values, count - 1 - tail), 0) ? 0 : 1;
  }
  const bool is_blank = fill == 0 || poisoned;
  if (tail == count) return is_blank || count >= kShortestTail;
  if (!is_blank || unexpected < 2 || tail < kShortestTail || tail * kTailShare < count) return false;
  // What comes before the tail was written, and so must be right.
  for (std::int64_t i = 0; i < count - tail; ++i) {
    if (!ledger::is_near(value_at(expected.values, i), value_at(got, i), limit_at(expected.limits, i).rounding))
      return false;
  }
  return true;
}

}  // namespace whydiff::worker
