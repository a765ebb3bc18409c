#pragma once

#include <limits>
#include <span>
#include <vector>

#include "core/tensor.h"

namespace whydiff {

/// What the true values of one output say about the rounding of each of them, before any device is seen.
struct Scales {
  /// The size of every value that masks another, whose error says nothing about the rest.
  static constexpr float kMask = std::numeric_limits<float>::max();

  struct Value {
    /// Its own magnitude, or that of the smallest part that it belongs to, whichever is larger.
    float size = 0;
    /// How far it may be off on any device.
    float rounding = 0;
  };

  std::vector<Value> values;
  /// The largest magnitude, apart from masks and the like. Any value may be what is left of a sum of such terms.
  double top = 0;
};

/// `truths` are one float output's values for each input.
std::vector<Scales> scales_of(std::span<const Tensor> truths);

/// A float's power of two, from 0 to kOctaves - 1.
int octave_of(float value);
constexpr int kOctaves = 256;

}  // namespace whydiff
