#pragma once

#include <initializer_list>
#include <optional>

#include "exact/kind.h"
#include "exact/terms.h"

namespace whydiff::exact {

using traits::Kind;

/// What an operator's kind leaves unsaid. exact/traits.h explains those that it has a function for.
enum Property : std::uint32_t {
  kElementwise = 1U << 0,
  kSteps = 1U << 1,
  kLimitedDomain = 1U << 2,
  kDiscardsNan = 1U << 3,
  kApproximated = 1U << 4,
  /// Implies kApproximated.
  kAbsoluteError = 1U << 5,
  kRoundsCoordinates = 1U << 6,
  kKeepsIntegers = 1U << 7,
  kCancels = 1U << 8,
  kPeriodic = 1U << 9,
  kCounts = 1U << 10,
  kRearranges = 1U << 11,
  kCopies = 1U << 12,
  kLooksUp = 1U << 13,
  kScales = 1U << 14,
  kScalesChannels = 1U << 15,
  kIntegerOperands = 1U << 16,
  kQuantizesOperands = 1U << 17,
  kMayDraw = 1U << 18,
  kMayWorkInHalf = 1U << 19,
  kMaySumInHalf = 1U << 20,
};

/// Some of an operator's inputs, by position.
class InputSet {
 public:
  constexpr InputSet() = default;
  constexpr InputSet(std::initializer_list<unsigned> positions) {
    for (const unsigned position : positions) bits_ |= 1U << position;
  }
  static constexpr InputSet from(unsigned first) {
    InputSet set;
    set.bits_ = ~0U << first;
    return set;
  }

  constexpr void add(unsigned position) { bits_ |= 1U << (position < kLast ? position : kLast); }
  constexpr bool contains(std::size_t position) const {
    return ((bits_ >> (position < kLast ? position : kLast)) & 1U) != 0;
  }

 private:
  /// It stands for all later ones too.
  static constexpr std::size_t kLast = 31;
  std::uint32_t bits_ = 0;
};

constexpr InputSet kAllInputs = InputSet::from(0);
constexpr std::int64_t kNoOpset = INT64_MAX;

/// What an operator says of itself in its row. Analyses ask through exact/traits.h.
struct Description {
  Kind kind = Kind::unknown;
  std::uint32_t properties = 0;
  /// Where it only moves values or casts them: the inputs that they come from.
  InputSet data{0};
  InputSet settings;
  /// Float inputs whose type need not be the result's.
  InputSet own_types;
  InputSet factors;
  terms::Counter terms = nullptr;
  terms::ChannelFinder channels = nullptr;
  /// The input that holds the scale of its quantized result.
  std::optional<std::uint8_t> result_scale;
  /// The input that lists its result's extents.
  std::optional<std::uint8_t> result_shape;
  /// The first opset in which it can compute in f16.
  std::int64_t f16_since = 0;
  /// Amends all this for a node whose attributes change what the operator does.
  void (*amend)(const Node&, Description&) = nullptr;
};

}  // namespace whydiff::exact
