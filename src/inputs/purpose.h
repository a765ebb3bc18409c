#pragma once

#include <cstdint>

namespace whydiff {

/// What a made-up sample is meant to bring out.
enum class Purpose : std::uint8_t {
  ordinary,
  right_padded,
  left_padded,
  all_masked,
  odd_sizes,
  /// The first dynamic axis after the batch has extent 1, as for one new token.
  one_step,
  unit_sizes,
  /// A decoder has no past yet, and other flags are the opposite of the ordinary ones.
  other_branch,
  large,
  huge,
  tiny,
  offset,
  ties,
  zeros,
  negative,
  small_integers,
  large_integers,
};

constexpr bool pads(Purpose purpose) { return purpose == Purpose::right_padded || purpose == Purpose::left_padded; }
/// As opposed to sizes, masks and flags.
constexpr bool varies_values(Purpose purpose) { return purpose >= Purpose::large; }

namespace made_up {

/// Reaches the tails of sigmoid and tanh.
constexpr double kLargeFactor = 10;
/// Overflows an exponential that is not shifted by the maximum.
constexpr double kHugeFactor = 200;
/// Brings a variance down to the usual epsilons, and stays normal in f16.
constexpr double kTinyFactor = 0.001;
/// Its square leaves f32 no digit for a variance of 1.
constexpr double kOffset = 4000;

}  // namespace made_up

}  // namespace whydiff
