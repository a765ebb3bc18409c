#pragma once

#include "commands/fix/quantized/quantizer.h"

namespace whydiff::requantize {

/// How a weight is stored, and what each remedy makes of that.
struct WeightForm {
  Shape shape;
  Levels levels;
  Sharing sharing;
  DType scale_type = DType::f32;
  /// Along which each output channel may have its own scale.
  std::optional<std::int64_t> channel_axis;

  static WeightForm of(const QuantizedWeight& weight);

  std::int64_t bits() const;
  WeightForm with(const Setting& setting) const;
  /// The settings that keep it in integers of up to 8 bits.
  std::vector<Setting> ladder(const Remedies& allowed, const Setting& start) const;
  double bytes(const Setting& setting) const;
  QuantizerRow describe(QuantizerKind kind, const Setting& setting) const;
};

/// A weight as its dequantizer holds it. Nothing unless all three are constants, in integers and shapes that suit.
std::optional<QuantizedWeight> stored_weight(const Models& models, const std::string& levels, const std::string& scales,
                                             const std::string& zeros, Sharing sharing);

/// The input's name, or "" if it is left out.
std::string input_of(const Node& node, std::size_t position);

}  // namespace whydiff::requantize
