#pragma once

#include <set>

#include "findings/fix_results.h"

namespace whydiff {

/// The cheapest first.
enum class Remedy : std::uint8_t {
  range,
  per_channel,
  move_outliers,
  narrow_weights,
  smaller_blocks,
  eight_bits,
  sixteen_bits,
  in_float,
};
using Remedies = std::set<Remedy>;

std::string_view name_of(Remedy remedy);
Names remedy_names();
/// All of them if there are no names. Throws on an unknown one.
Remedies remedies_named(const Names& names);

enum class QuantizerKind : std::uint8_t { activation, weight, dynamic_layer, packed_layer };
/// What most of a quantizer's error is. `outliers` is rounding on a grid that a few channels have stretched.
enum class QuantizerHarm : std::uint8_t { clipping, rounding, outliers, weights, saturation };

struct QuantizerRow {
  QuantizerKind kind = QuantizerKind::activation;
  /// The activation or the weight, and the nodes that make or read it, as the original names them.
  std::string tensor;
  Names nodes;
  /// The tensors that share its grid.
  Names followers;
  /// What it costs by itself: a relative L2 error, or a decoder's mean KL. And its share of all.
  double error = 0;
  double fraction = 0;
  /// Otherwise it was estimated from runs that it shared with others.
  bool is_measured_alone = false;
  QuantizerHarm harm = QuantizerHarm::rounding;
  Remedies remedies;
  /// What it became.
  DType type = DType::u8;
  std::int64_t bits = 8;
  bool is_symmetric = false;
  bool is_filter = false;
  std::optional<std::int64_t> axis;
  std::int64_t block = 0;
  double low = 0;
  double high = 0;
};

/// The worst of some samples.
struct Accuracy {
  /// How many times looser the requirement would have to be. Up to 1, it is met.
  double strain = 0;
  /// The relative L2 error, or a decoder's largest KL divergence.
  double level = 0;
  OutputError worst;
  /// Of a decoder, over the samples.
  std::optional<double> mean_kl;
  std::int64_t samples = 0;

  bool passes() const { return strain <= 1; }
  void add(const Accuracy& other);
};

struct Footprint {
  std::int64_t bytes = 0;
  /// Shares of the multiply-adds and written values, by the widest operand.
  double in_8_bits = 0;
  double in_16_bits = 0;
  double in_float = 0;
};

struct TriedVariant {
  /// Four times the growth in size, plus that in work, of which 16 bits count twice and float four times.
  double cost = 0;
  double level = 0;
  bool passes = false;
  bool is_chosen = false;
};

struct RuntimeCheck {
  std::string spec;
  /// Its name and version.
  std::string runtime;
  /// Nothing if it refused the file.
  std::optional<Accuracy> accuracy;
  std::string refusal;

  bool passes() const { return accuracy && accuracy->passes(); }
};

/// What `fix` did to a quantized model, or the nearest that it came.
struct Requantization {
  /// The costliest first.
  std::vector<QuantizerRow> ranking;
  /// On the samples that were held back, if any were.
  Accuracy before;
  Accuracy after;
  Accuracy fitted;
  /// Of the level.
  double limit = 0;
  Footprint given;
  Footprint repaired;
  std::vector<TriedVariant> tried;
  std::vector<RuntimeCheck> runtimes;
};

}  // namespace whydiff
