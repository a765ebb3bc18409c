#pragma once

#include "commands/fix/quantized/editor.h"
#include "findings/requantization.h"
#include "trace/truth.h"

namespace whydiff::requantize {

/// How one quantizer is changed. With no remedies, it stays as it is.
struct Setting {
  Remedies remedies;
  /// For weights in blocks, if their size changes.
  std::int64_t block = 0;
  /// Whether a dynamic layer that computes in float still stores its weights as integers.
  bool keeps_weights = false;

  bool has(Remedy remedy) const { return remedies.contains(remedy); }
  Setting with(Remedy remedy) const;
  bool operator==(const Setting&) const = default;
};

/// A run of the twin with every quantizer removed.
struct CleanRun {
  const Variant& variant;
  const Truth& truth;

  /// By the twin's name. Nothing for what only the twin itself computes.
  std::optional<exact::Value> find(const std::string& tensor) const;
  /// What a tensor gains by having these values, under the variant's name for it.
  TensorMap error_of(const std::string& tensor, const Tensor& values) const;
};

/// One source of error that can be changed by itself.
class Quantizer {
 public:
  virtual ~Quantizer() = default;

  /// The activation whose true values it must `observe` on each sample, or "".
  virtual std::string observed() const { return ""; }
  virtual void observe(const Tensor& /*values*/) {}

  /// What it may become, from the cheapest to the most accurate. Integer weights keep the remedies of `start`.
  virtual std::vector<Setting> ladder(const Remedies& allowed, const Setting& start) const = 0;
  /// Activations go first, since biases follow their scales.
  virtual void apply(const Setting& setting, Editor& editor) const = 0;
  /// What it alone adds to the first tensors that it changes.
  virtual TensorMap errors(const Setting& setting, const CleanRun& clean) const = 0;
  /// The sum of their squares.
  virtual double loss(const Setting& setting, const CleanRun& clean) const;
  /// What it lost on the other samples besides, in the mean, as it is.
  virtual double clipping() const { return 0; }
  virtual double bytes(const Setting& /*setting*/) const { return 0; }
  /// Without the figures.
  virtual QuantizerRow describe(const Setting& setting) const = 0;

  /// The twin's nodes that compute with its values.
  NodeList nodes;
  /// Those among them that multiply by its signed 8-bit weights.
  NodeList signed_products;
  /// Whether it has a weight that the original lacks, so that there are no better values to be had.
  bool lacks_original = false;
};

using Quantizers = std::vector<std::unique_ptr<Quantizer>>;

/// Each adds the twin's quantizers of its kind, and marks the nodes that they stand for.
void find_weights(const Models& models, Quantizers& found, std::vector<bool>& is_covered);
void find_activations(const Models& models, Quantizers& found, std::vector<bool>& is_covered);
void find_layers(const Models& models, Quantizers& found, std::vector<bool>& is_covered);

double sum_of_squares(const TensorMap& tensors);

/// Whether only dequantizers of its own grid read a quantizer.
bool is_half_of_pairs(const Models& models, std::size_t quantizer);
/// The quantizers that a dequantized tensor reaches through nodes that only move its values, and that have its grid.
NodeList quantizers_following(const Models& models, const std::string& tensor, const Grid& grid);

}  // namespace whydiff::requantize
