#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/thresholds.h"
#include "trace/truth.h"

namespace whydiff {

/// What a device's arithmetic is allowed.
struct Arithmetic {
  /// The type that it stores values in. A tensor that the model declares narrower is stored in that.
  DType precision = DType::f32;
  /// Whether a tensor that the model declares wider stays so.
  bool keeps_wide_types = false;
  double accumulator_roundoff = thresholds::kAccumulatorRoundoff;
  /// Whether a quantized result may be one step off, as from an integer kernel that replaces several nodes.
  bool requantizes = false;

  /// Whether long sums add one term at a time, so that the errors of like terms all point the same way.
  bool drifts = false;
  /// The narrowest type that the values pass through. It limits their digits, but not their range.
  DType least_precise = DType::f64;

  DType storage_of(DType declared) const;
  double roundoff_of(DType declared) const;
};

/// For each value of a node's result, the error that the node may add by itself, apart from its inputs' rounding.
std::vector<double> own_budget(const Truth& truth, const Node& node, const std::vector<Tensor>& inputs,
                               const exact::Value& result, const Arithmetic& arithmetic);

/// Hooks that disturb a run on exact as much as rounding may, in random directions.
class Noise {
 public:
  /// The same seed with the opposite `amplitude` gives the opposite disturbance. `last` adds no error of its own.
  Noise(const Truth& truth, const Node& last, Arithmetic arithmetic, std::uint64_t seed, double amplitude);

  /// Applied after `base`. They refer to this object.
  exact::Hooks hooks(const exact::Hooks& base);

 private:
  bool disturbs(const Node& node) const;
  exact::Value on_input(const Node& node, std::size_t position, const exact::Value& value);
  exact::Value on_output(const Node& node, const exact::Value& value);
  /// The amplitude, with a random sign.
  double draw();

  const Truth* truth_;
  const Node* last_;
  Arithmetic arithmetic_;
  double amplitude_;
  std::uint64_t state_;
  std::uint64_t bits_ = 0;
  int bits_left_ = 0;
  std::map<const Node*, std::vector<Tensor>> inputs_;
};

}  // namespace whydiff
