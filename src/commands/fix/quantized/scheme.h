#pragma once

#include "commands/fix/quantized/quantizer.h"

namespace whydiff::requantize {

/// A setting for each quantizer.
using Plan = std::vector<Setting>;

/// All of a twin's quantizers.
class Scheme {
 public:
  explicit Scheme(const Models& given);

  Variant variant(const Plan& plan) const;
  /// Shows each quantizer its activation in one run of the twin without them.
  void observe(const TensorMap& inputs, double timeout);

  const Models& models;
  /// In execution order.
  Quantizers quantizers;
  /// The quantized nodes that none of them stands for.
  Names fixed_nodes;
  Variant clean;
  Model clean_model;
};

/// What plans cost.
class Prices {
 public:
  /// `truth` is of the clean variant.
  Prices(const Scheme& scheme, const Truth& truth);

  /// Of changing one quantizer now. 1 is the twin's work, or a quarter of its size.
  double cost_of(std::size_t quantizer, const Setting& setting) const;
  void change(std::size_t quantizer, const Setting& setting);
  /// Of the changes so far.
  Footprint footprint() const;

 private:
  const Scheme* scheme_;
  Plan plan_;
  double bytes_ = 0;
  /// By the twin's nodes: their work, and how many times that of 8 bits it costs.
  std::vector<double> work_;
  std::vector<double> factors_;
  double first_bytes_ = 0;
  double first_work_ = 0;
};

}  // namespace whydiff::requantize
