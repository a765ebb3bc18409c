#include "causes/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "causes/shares.h"
#include "core/progress.h"
#include "decoders/logits.h"
#include "decoders/vocabulary.h"
#include "exact/array.h"
#include "metrics/alike.h"

namespace whydiff {
namespace {

/// Up to this many, running each alone takes no longer, as a run starts only where its error does.
constexpr std::size_t kMostRunAlone = 48;
/// Stands for the error of a goal that is ruined.
constexpr double kRuined = 10;
constexpr int kFittingRounds = 20;
/// An estimate is noisy and may come out below zero, which no place costs.
constexpr double kLeastShareOfGuess = 0.1;

using OutputChange = std::vector<float>;

double inner_product(const OutputChange& a, const OutputChange& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return x * y; });
}

/// Gives how the goals move, as a vector whose squared length is the cost.
class Runs {
 public:
  Runs(Truth& truth, const std::vector<Alterations>& places, const Names& goals, std::size_t expected)
      : truth_(truth), places_(places), logits_(generation::token_logits_of(truth.model.graph)), expected_(expected) {
    goals_ = logits_ ? Names{*logits_} : float_goals(truth, goals);
    for (const std::string& name : names_of(truth.model.graph.inputs)) {
      if (logits_ && truth.tensors.contains(name)) inputs_[name] = load(truth.tensors, name);
    }
    std::vector<std::size_t> all(places.size());
    std::iota(all.begin(), all.end(), 0);
    if (!logits_ && goals_ != goals) {
      // The errors may all come after the last float tensors.
      const OutputChange whole = change_with(all);
      if (inner_product(whole, whole) == 0) goals_ = goals;
    }
  }

  OutputChange change_with(const std::vector<std::size_t>& chosen) {
    report_progress("measuring each layer's share", static_cast<std::int64_t>(std::min(++count_, expected_)),
                    static_cast<std::int64_t>(expected_));
    Alterations joined;
    for (const std::size_t place : chosen) {
      for (const auto& [name, alter] : places_[place]) {
        auto& all = joined[name];
        all = all ? [first = all, then = alter](const Tensor& tensor) { return then(first(tensor)); } : alter;
      }
    }
    const TensorMap outputs = truth_.simulate(joined, goals_).value_or(TensorMap{});
    OutputChange change;
    for (const std::string& goal : goals_) {
      const Tensor due = load(truth_.tensors, goal);
      const std::size_t first = change.size();
      change.resize(first + due.size(), NAN);
      const std::span<float> part = std::span(change).subspan(first);
      if (outputs.contains(goal) && outputs.at(goal).shape() == due.shape())
        logits_ ? between_distributions(due, outputs.at(goal), part) : between_values(due, outputs.at(goal), part);
      const auto most = static_cast<float>(kRuined / std::sqrt(static_cast<double>(part.size())));
      for (float& value : part) value = std::isfinite(value) ? std::clamp<float>(value, -kRuined, kRuined) : most;
    }
    return change;
  }

 private:
  static void between_values(const Tensor& due_tensor, const Tensor& got_tensor, std::span<float> change) {
    const exact::Reals due(due_tensor);
    const exact::Reals got(got_tensor);
    double square = 0;
    for (const double value : due) square += std::isfinite(value) ? value * value : 0;
    const double length = square > 0 ? std::sqrt(square) : 1;
    for (std::int64_t i = 0; i < due.size(); ++i)
      change[i] = std::isfinite(due[i]) ? static_cast<float>((got[i] - due[i]) / length) : 0;
  }

  /// Twice the square of Hellinger's distance is the KL divergence, while both are small.
  void between_distributions(const Tensor& due, const Tensor& got, std::span<float> change) const {
    const std::vector<bool> counts = generation::rows_of_tokens(due, inputs_);
    const double weight = std::sqrt(2 / std::max<double>(static_cast<double>(std::ranges::count(counts, true)), 1));
    exact::in_ranges(std::ssize(counts), due.shape().back(), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = first; row < last; ++row) {
        const generation::Distribution reference(due, row);
        const generation::Distribution target(got, row);
        const std::size_t width = reference.logarithms().size();
        for (std::size_t i = 0; i < width; ++i) {
          const double step = std::exp(target.logarithms()[i] / 2) - std::exp(reference.logarithms()[i] / 2);
          change[row * width + i] = counts[row] && reference.is_valid() ? static_cast<float>(weight * step) : 0;
        }
      }
    });
  }

  Truth& truth_;
  const std::vector<Alterations>& places_;
  std::optional<std::string> logits_;
  TensorMap inputs_;
  Names goals_;
  std::size_t expected_;
  std::size_t count_ = 0;
};

/// By the size of its own error.
double first_guess(const Truth& truth, const Alterations& place) {
  double square = 0;
  for (const auto& [name, alter] : place) {
    const Tensor due = load(truth.tensors, name);
    square += std::pow(std::min(level_between(due, alter(due)), kRuined), 2);
  }
  return square;
}

/// Scales the guesses until each row and each column adds up to what was measured.
void fit_to_totals(std::vector<double>& guesses, const std::vector<double>& rows, const std::vector<double>& columns) {
  const auto fit = [&](const std::vector<double>& totals, const auto& line_of) {
    std::vector<double> sums(totals.size());
    for (std::size_t i = 0; i < guesses.size(); ++i) sums[line_of(i)] += guesses[i];
    for (std::size_t i = 0; i < guesses.size(); ++i)
      guesses[i] = guesses[i] > 0 ? guesses[i] / sums[line_of(i)] * totals[line_of(i)] : 0;
  };
  for (int round = 0; round < kFittingRounds; ++round) {
    fit(columns, [&](std::size_t i) { return i % columns.size(); });
    fit(rows, [&](std::size_t i) { return i / columns.size(); });
  }
}

/// The mean squared cosine between changes that share no place.
double crosstalk_of(const std::vector<OutputChange>& rows, const std::vector<double>& squares) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
    if (squares[i] == 0 || squares[i + 1] == 0) continue;
    sum += std::pow(inner_product(rows[i], rows[i + 1]), 2) / squares[i] / squares[i + 1];
    count += 1;
  }
  return count > 0 ? sum / count : 1;
}

std::vector<Cost> crossed_costs(const Truth& truth, const std::vector<Alterations>& places, std::size_t width,
                                Runs& runs) {
  const auto line = [&](std::size_t first, std::size_t step, std::size_t end) {
    std::vector<std::size_t> chosen;
    for (std::size_t i = first; i < std::min(end, places.size()); i += step) chosen.push_back(i);
    return runs.change_with(chosen);
  };
  std::vector<OutputChange> rows;
  std::vector<double> row_squares;
  for (std::size_t first = 0; first < places.size(); first += width) {
    rows.push_back(line(first, 1, first + width));
    row_squares.push_back(inner_product(rows.back(), rows.back()));
  }
  std::vector<double> column_squares;
  std::vector<double> products(places.size());
  for (std::size_t first = 0; first < width; ++first) {
    const OutputChange column = line(first, width, places.size());
    column_squares.push_back(inner_product(column, column));
    for (std::size_t i = first; i < places.size(); i += width) products[i] = inner_product(rows[i / width], column);
  }
  std::vector<double> guesses(places.size());
  std::ranges::transform(places, guesses.begin(), [&](const Alterations& place) { return first_guess(truth, place); });
  fit_to_totals(guesses, row_squares, column_squares);

  // Goals of few values cannot keep directions apart, and then the guesses count for more.
  const double crosstalk = crosstalk_of(rows, row_squares);
  std::vector<Cost> costs(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const double noise = crosstalk * row_squares[i / width] * column_squares[i % width];
    const double doubt = std::pow(std::max(guesses[i], products[i] - 2 * std::sqrt(noise)), 2);
    const double trust = doubt > 0 ? doubt / (doubt + noise) : 0;
    costs[i].square = std::max(std::lerp(guesses[i], products[i], trust), kLeastShareOfGuess * guesses[i]);
  }
  return costs;
}

}  // namespace

std::vector<Cost> costs_of(Truth& truth, const std::vector<Alterations>& places, const Names& goals,
                           std::size_t confirmed) {
  // Some turn out cheaper than they seemed.
  const std::size_t most_confirmations = 2 * confirmed;
  const bool are_few = places.size() <= kMostRunAlone;
  const auto width = static_cast<std::size_t>(std::ceil(std::sqrt(static_cast<double>(places.size()))));
  Runs runs(truth, places, goals, are_few ? places.size() : 2 * width + most_confirmations);
  std::vector<Cost> costs = are_few ? std::vector<Cost>(places.size()) : crossed_costs(truth, places, width, runs);
  std::vector<std::size_t> order(places.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t run = 0; run < (are_few ? places.size() : most_confirmations); ++run) {
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t place) { return costs[place].square; });
    const auto next =
        std::ranges::find(order, false, [&](std::size_t place) { return costs[place].is_measured_alone; });
    if (!are_few && next - order.begin() >= confirmed) break;
    const OutputChange change = runs.change_with({*next});
    costs[*next] = {inner_product(change, change), true};
  }
  return costs;
}

}  // namespace whydiff
