#pragma once

#include <cstddef>
#include <cstdint>

// How values decide between ways to read a tensor.
namespace whydiff::align {

/// Places to look at. Chance associations then stay below a quarter.
constexpr std::int64_t kSampledPlaces = 512;
/// A value is near its partner within this share of it, which allows for f8's rounding but not for a factor of two,
constexpr double kNearRelative = 0.25;
/// plus this share of the tensor's usual magnitude, for values near zero.
constexpr double kNearAbsolute = 0.03;
/// A reading is borne out if this share of the places is near. Unrelated tensors get about a tenth.
constexpr double kNearShare = 0.5;
/// Or if its association exceeds what chance gives by this many standard deviations, which survives a wrong scale.
constexpr double kAssociationSigmas = 5;
/// One reading beats another if it is clearly the closer this many times as often.
constexpr std::int64_t kWinRatio = 3;
/// The dump's other tensors settle a choice if one answer has this many times the votes of any other.
constexpr std::int64_t kVoteRatio = 4;
/// Devices often take inputs in another layout than they compute in, so an inner tensor's vote counts for more.
constexpr std::int64_t kInnerVote = 10;
/// So many inner tensors that lie transposed, with none of their rank that does not, may be a layout and no fault.
constexpr std::int64_t kLeastTransposed = 3;
/// Other transpositions than the known layouts are looked for up to this rank, which has 120.
constexpr std::size_t kMostPermutedAxes = 5;
/// Fewer values agree under some transposition by chance.
constexpr std::int64_t kLeastToShowAnOrder = 16;
/// A tensor whose relative error is below this as it is stored needs no other reading.
constexpr double kAgreesAsStored = 0.01;

}  // namespace whydiff::align
