#include "ir/onnx/draw_laws.h"

#include <algorithm>
#include <cmath>

namespace whydiff {
namespace {

/// Honest draws lie further out about once in a billion times.
constexpr double kStandardErrors = 6;
/// The same holds for the largest of a billion normal draws, in deviations.
constexpr double kFurthestNormal = 9;
/// An input, a factor and their product may each have been rounded.
constexpr double kRoundings = 4;
/// The fewest steps that a coarse dump has between 0 and a tensor's peak.
constexpr double kCoarseSteps = 64;
/// A generator that works in bf16 meets a probability no better.
constexpr double kProbabilityStep = 0x1p-8;

using Flaw = std::optional<DrawFlaw>;

/// How far storage may have moved a tensor's values. A device may work in f16 whatever type it dumps.
class Rounding {
 public:
  Rounding(const Tensor& tensor, bool is_coarse) {
    bool fits_bf16 = true;
    double peak = 0;
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const double value = tensor.at(i);
      if (!std::isfinite(value)) continue;
      fits_bf16 = fits_bf16 && round_to(DType::bf16, value) == value;
      peak = std::max(peak, std::abs(value));
    }
    relative_ = kRoundings * format_of(fits_bf16 ? DType::bf16 : DType::f16).unit_roundoff;
    absolute_ = kRoundings * format_of(DType::f16).smallest_normal + (is_coarse ? peak / kCoarseSteps : 0);
  }

  double at(double value) const { return absolute_ + relative_ * std::abs(value); }

 private:
  double relative_;
  double absolute_;
};

/// Counts how often an event came about, against its probabilities.
class Tally {
 public:
  void add(bool happened, double probability, double weight = 1) {
    excess_ += weight * ((happened ? 1 : 0) - probability);
    variance_ += weight * weight * probability * (1 - probability);
    slack_ += std::abs(weight) * std::min(kProbabilityStep, probability);
  }

  /// Bernstein's bound, which holds for rare events and few trials too.
  bool is_likely() const {
    return std::abs(excess_) <= kStandardErrors * (std::sqrt(variance_) + kStandardErrors / 3) + slack_;
  }

 private:
  double excess_ = 0;
  double variance_ = 0;
  double slack_ = 0;
};

/// `reach` is how far from the mean a value may lie.
Flaw continuous(const Tensor& draws, double mean, double deviation, double reach, const Rounding& rounding) {
  const double slack = rounding.at(std::abs(mean) + deviation);
  double sum = 0;
  double squares = 0;
  for (std::int64_t i = 0; i < draws.size(); ++i) {
    const double offset = draws.at(i) - mean;
    if (!std::isfinite(offset)) return DrawFlaw::not_finite;
    if (std::abs(offset) > reach + rounding.at(std::abs(mean) + reach)) return DrawFlaw::impossible_value;
    sum += offset;
    squares += offset * offset;
  }
  const auto count = static_cast<double>(draws.size());
  if (std::abs(sum / count) > kStandardErrors * deviation / std::sqrt(count) + slack) return DrawFlaw::mean;
  // The cube root of a mean square is nearly normal, even of a few values (Wilson and Hilferty).
  const double variance = 2 / (9 * count);
  const auto bound = [&](double errors) {
    return deviation * std::pow(std::max(0.0, 1 - variance + errors * std::sqrt(variance)), 1.5);
  };
  const double spread = std::sqrt(squares / count);
  const bool is_likely = spread >= bound(-kStandardErrors) - slack && spread <= bound(kStandardErrors) + slack;
  return is_likely ? Flaw() : DrawFlaw::spread;
}

Flaw bernoulli(const Tensor& draws, const Tensor& probabilities, bool is_inverted) {
  Tally ones;
  Tally leaning;
  for (std::int64_t i = 0; i < draws.size(); ++i) {
    const double value = draws.at(i);
    if (value != 0 && value != 1) return DrawFlaw::impossible_value;
    if (std::isnan(probabilities.at(i))) continue;
    const double probability = std::clamp(probabilities.at(i), 0.0, 1.0);
    ones.add((value == 1) != is_inverted, probability);
    leaning.add((value == 1) != is_inverted, probability, 2 * probability - 1);
  }
  return ones.is_likely() && leaning.is_likely() ? Flaw() : DrawFlaw::frequency;
}

Flaw multinomial(const Tensor& draws, const Tensor& logits, std::int64_t samples) {
  const std::int64_t rows = draws.size() / samples;
  const std::int64_t classes = logits.size() / rows;
  std::vector<Tally> tallies(classes);
  // Rows that favour different classes cancel in those.
  Tally favourites;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::vector<double> weights(classes);
    for (std::int64_t i = 0; i < classes; ++i) weights[i] = logits.at(row * classes + i);
    const std::int64_t favourite = std::ranges::max_element(weights) - weights.begin();
    const double top = weights[favourite];
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - top);
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      const double value = draws.at(row * samples + sample);
      if (value < 0 || value >= static_cast<double>(classes) || value != std::floor(value))
        return DrawFlaw::impossible_value;
      if (std::isnan(total)) continue;
      const auto drawn = static_cast<std::int64_t>(value);
      if (weights[drawn] == 0) return DrawFlaw::impossible_value;
      for (std::int64_t i = 0; i < classes; ++i) tallies[i].add(drawn == i, weights[i] / total);
      favourites.add(drawn == favourite, 1 / total);
    }
  }
  return favourites.is_likely() && std::ranges::all_of(tallies, &Tally::is_likely) ? Flaw() : DrawFlaw::frequency;
}

Flaw dropout(const Tensor& results, const Tensor& data, const std::optional<Tensor>& mask, double ratio,
             const Rounding& rounding) {
  Tally dropped;
  for (std::int64_t i = 0; i < results.size(); ++i) {
    const double due = data.at(i) / (1 - ratio);
    const double value = results.at(i);
    if (!std::isfinite(due)) continue;
    if (!std::isfinite(value)) return DrawFlaw::not_finite;
    const bool may_be_kept = std::abs(value - due) <= rounding.at(due) && (!mask || mask->at(i) != 0);
    const bool may_be_dropped = std::abs(value) <= rounding.at(0) && (!mask || mask->at(i) == 0);
    if (!may_be_kept && !may_be_dropped) return DrawFlaw::impossible_value;
    // Only the input may decide which values count, or the share would be biased.
    if (mask || std::abs(due) > 2 * rounding.at(due)) dropped.add(may_be_dropped, ratio);
  }
  return dropped.is_likely() ? Flaw() : DrawFlaw::frequency;
}

Flaw flaw_in_dropout(const Node& node, const DrawnTensors& tensors, bool is_coarse) {
  const auto at = [&](const Names& names, std::size_t i) {
    return i < names.size() && !names[i].empty() ? tensors(names[i]) : std::nullopt;
  };
  const std::optional<Tensor> data = at(node.inputs, 0);
  if (!data) return {};
  const auto result = [&](std::size_t i) {
    std::optional<Tensor> tensor = at(node.outputs, i);
    return tensor && tensor->size() == data->size() ? tensor : std::nullopt;
  };
  const std::optional<Tensor> asked = at(node.inputs, 1);
  const double ratio = asked && asked->size() == 1 ? asked->at(0) : node.get("ratio", 0.5);
  const std::optional<Tensor> mask = result(1);
  if (const std::optional<Tensor> results = result(0))
    return dropout(*results, *data, mask, ratio, Rounding(*results, is_coarse));
  Tally dropped;
  for (std::int64_t i = 0; mask && i < mask->size(); ++i) dropped.add(mask->at(i) == 0, ratio);
  return dropped.is_likely() ? Flaw() : DrawFlaw::frequency;
}

}  // namespace

bool has_known_law(const Node& node) {
  return node.domain.empty() && !node.outputs.empty() &&
         (node.op_type.starts_with("Random") || node.op_type == "Bernoulli" || node.op_type == "Multinomial" ||
          node.op_type == "Dropout");
}

std::optional<DrawFlaw> flaw_in_draws(const Node& node, const DrawnTensors& tensors, bool is_coarse) {
  if (node.op_type == "Dropout") return flaw_in_dropout(node, tensors, is_coarse);
  const std::optional<Tensor> draws = tensors(node.outputs.front());
  if (!draws || draws->size() == 0) return {};
  if (node.op_type.starts_with("RandomNormal")) {
    const double scale = std::abs(node.get("scale", 1.0));
    return continuous(*draws, node.get("mean", 0.0), scale, kFurthestNormal * scale, Rounding(*draws, is_coarse));
  }
  if (node.op_type.starts_with("RandomUniform")) {
    const double low = node.get("low", 0.0);
    const double high = node.get("high", 1.0);
    const double reach = std::abs(high - low) / 2;
    return continuous(*draws, (low + high) / 2, reach / std::sqrt(3.0), reach, Rounding(*draws, is_coarse));
  }
  const std::optional<Tensor> input = node.inputs.empty() ? std::nullopt : tensors(node.inputs.front());
  if (!input) return {};
  if (node.op_type == "Bernoulli") {
    if (input->size() != draws->size()) return {};
    // The operator's text gives 1 with the probability, and its function body, which runtimes expand, gives 0.
    return bernoulli(*draws, *input, true) ? bernoulli(*draws, *input, false) : Flaw();
  }
  const auto samples = node.get<std::int64_t>("sample_size", 1);
  const bool fits = samples > 0 && draws->size() % samples == 0 && input->size() >= draws->size() / samples;
  return fits ? multinomial(*draws, *input, samples) : Flaw();
}

}  // namespace whydiff
