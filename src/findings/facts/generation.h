#pragma once

#include <optional>
#include <variant>

#include "core/fact.h"
#include "findings/share.h"

namespace whydiff {

namespace generation_facts {

struct SameText {
  std::int64_t steps = 0;
  double largest_kl = 0;
};
/// The reference's probabilities of the two tokens.
struct NearTie {
  double own = 0;
  double other = 0;
  double largest_kl = 0;
  double limit = 0;
};
/// Follows the facts of what explains it, or of `Unexplained`.
struct OverLimit {
  std::int64_t step = 0;
  double kl = 0;
  double limit = 0;
};
struct Unexplained {};

/// A side's logits token by token, against its own for the same tokens in one batch.
struct BatchDisagrees {
  std::string spec;
  double error = 0;
  double kl = 0;
  /// The error that its arithmetic explains.
  double allowed = 0;
};
/// The logits are wrong only while nodes run together. Each error is against exact.
struct OnlyWhenFused {
  double together = 0;
  double apart = 0;
};
/// With these of the target's settings as the reference has them, the step is within the limit.
struct CuredBySettings {
  Names settings;
  double kl = 0;
};

/// A key of a GGUF twin's metadata. A side may lack it.
struct ChangedKey {
  std::string twin;
  std::optional<std::string> value;
  std::optional<std::string> original_value;
};
struct ChangedWeight {
  std::string twin;
  std::string type;
  /// Relative, of the tensor or of one row. Inf if a side lacks it, or their shapes differ.
  double error = 0;
  double typical_error = 0;
  std::optional<std::int64_t> row;
  /// Set if only that shows it to be wrong.
  std::optional<double> gain;
  bool is_extra = false;
  /// Whether the rows are right, but in the order that another rotary convention needs.
  bool is_reordered = false;
  /// Further weights that are wrong.
  Names others;
};
struct WeightCost {
  Share share;
  std::string weight;
  std::string type;
};
struct WeightCosts {
  std::string twin;
  /// Of the logits, through all of them.
  double error = 0;
  /// The costliest first.
  std::vector<WeightCost> weights;
};
/// Of a twin whose graph is another export's, so that only the caches can be compared.
struct LayerErrors {
  std::string twin;
  /// The layers at which the error grows most, and to what. The logits count as the one after the last.
  std::vector<std::pair<std::int64_t, double>> layers;
  std::int64_t layer_count = 0;
};

/// The logits are NaN on both sides.
struct NoChoice {};
/// Operators that exact lacks, and that no other device ran.
struct NotReplayed {
  Names operators;
  std::string reason;
};

// Notes.
struct MadeUpPrompt {
  bool is_text = false;
};
struct NoBatch {
  std::string spec;
};
struct NoTexts {
  std::string reason;
};
struct RowsAgainstExact {};

}  // namespace generation_facts

using GenerationFact =
    std::variant<generation_facts::SameText, generation_facts::NearTie, generation_facts::OverLimit,
                 generation_facts::Unexplained, generation_facts::BatchDisagrees, generation_facts::OnlyWhenFused,
                 generation_facts::CuredBySettings, generation_facts::ChangedKey, generation_facts::ChangedWeight,
                 generation_facts::WeightCosts, generation_facts::LayerErrors, generation_facts::NotReplayed,
                 generation_facts::MadeUpPrompt, generation_facts::NoBatch, generation_facts::NoTexts,
                 generation_facts::RowsAgainstExact, generation_facts::NoChoice>;

}  // namespace whydiff
