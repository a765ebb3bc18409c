#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "replay/arithmetic.h"

namespace whydiff {

/// Polynomial and table approximations of exp, erf and the like are good to a few more f32 roundoffs.
constexpr double kApproximationRoundoff = 0x1p-20;

/// The most terms in one of the node's sums.
double terms_of(const Truth& truth, const Node& node, const std::vector<Tensor>& inputs, const Shape& result);

/// The error that a node may add by itself, apart from its inputs' rounding.
struct OwnBudget {
  double relative = 0;
  double absolute = 0;

  double of(double value) const { return std::isfinite(value) ? relative * std::abs(value) + absolute : 0; }
};

OwnBudget own_budget(const Truth& truth, const Node& node, const std::vector<Tensor>& inputs,
                     const exact::Value& result, const Arithmetic& arithmetic);

/// Hooks that disturb a run on exact as much as the device's rounding may, in random directions.
class Noise {
 public:
  struct Run {
    std::uint64_t seed = 0;
    /// The same seed with the opposite amplitude gives the opposite disturbance.
    double amplitude = 1;
    /// Whether weights stay put, since the way in which they were rounded is known.
    bool spares_weights = false;
  };

  /// `last` adds no error of its own.
  Noise(const Truth& truth, const Node& last, const Arithmetic& arithmetic, Run run);

  /// Applied after `base`. They refer to this object.
  exact::Hooks hooks(const exact::Hooks& base);

 private:
  bool disturbs(const Node& node) const;
  /// How the device holds a tensor, which is exactly if it is inside a fusion.
  const Arithmetic& arithmetic_of(const std::string& tensor) const;
  exact::Value on_input(const Node& node, std::size_t position, const exact::Value& value);
  exact::Value on_output(const Node& node, const exact::Value& value);
  /// The amplitude, with a random sign.
  double draw();

  const Truth* truth_;
  const Node* last_;
  const Arithmetic* arithmetic_;
  Arithmetic wide_;
  Run run_;
  std::uint64_t state_;
  std::uint64_t bits_ = 0;
  int bits_left_ = 0;
  std::map<const Node*, std::vector<Tensor>> inputs_;
};

}  // namespace whydiff
