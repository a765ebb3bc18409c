#include "commands/fix/quantized/course.h"

#include <algorithm>
#include <cmath>

#include "causes/ranking.h"
#include "core/progress.h"
#include "decoders/vocabulary.h"
#include "exact/elementwise.h"

namespace whydiff::requantize {
namespace {

/// Of a quantizer's squared error, what a remedy may leave.
constexpr double kWorthATrial = 0.75;
/// Shares that were measured beside errors of over so many times their square are too rough to keep.
constexpr double kStillInView = 16;
/// All the changed quantizers that are not measured again have less than this of the error that is left.
constexpr double kNegligibleShare = 0.02;

Alterations adding(const TensorMap& errors, Spill& spill) {
  Alterations alterations;
  for (const auto& [name, error] : errors) {
    alterations[name] = [entry = spill.keep(name, error)](const Tensor& values) {
      const Tensor kept = entry.open()->load();
      // Another error may have changed a shape.
      return kept.shape() == values.shape() ? exact::combined<double>(values, kept, std::plus()).tensor() : values;
    };
  }
  return alterations;
}

/// Each further bit of a weight halves its error, which spares a run of its layer.
double loss_with(const Quantizer& quantizer, const Setting& setting, double loss_as_it_is, const CleanRun& clean) {
  const bool widens = setting.has(Remedy::eight_bits) || setting.has(Remedy::sixteen_bits);
  if (!widens || quantizer.bytes({}) == 0) return quantizer.loss(setting, clean);
  return std::ldexp(loss_as_it_is,
                    static_cast<int>(2 * (quantizer.describe({}).bits - quantizer.describe(setting).bits)));
}

/// A runtime quantizes a float weight again if its node lies between Q/DQ pairs, so those must go with its own.
std::vector<std::size_t> activations_around(const Scheme& scheme, std::size_t weight) {
  std::vector<std::size_t> found;
  if (scheme.quantizers[weight]->describe({}).kind != QuantizerKind::weight) return found;
  const NodeList& readers = scheme.quantizers[weight]->nodes;
  for (std::size_t i = 0; i < scheme.quantizers.size(); ++i) {
    const Quantizer& other = *scheme.quantizers[i];
    if (other.bytes({}) == 0 && std::ranges::find_first_of(other.nodes, readers) != other.nodes.end())
      found.push_back(i);
  }
  return found;
}

}  // namespace

Course::Course(const Scheme& scheme, const TensorMap& inputs, const Remedies& allowed,
               const std::set<std::size_t>& saturate, bool must_be_narrow, const Options& options)
    : scheme_(scheme), options_(options), ladders_(scheme.quantizers.size()) {
  Spill spill(options.memory);
  Truth truth(scheme.clean_model, inputs, {}, spill, options.timeout);
  const CleanRun clean{scheme.clean, truth};
  std::vector<Alterations> places;
  std::vector<double> losses;
  for (std::size_t i = 0; i < ladders_.size(); ++i) {
    report_progress("trying each remedy", static_cast<std::int64_t>(i), std::ssize(ladders_));
    const Quantizer& quantizer = *scheme.quantizers[i];
    const TensorMap errors = quantizer.errors({}, clean);
    places.push_back(adding(errors, spill));
    const double loss =
        losses.emplace_back(quantizer.bytes({}) > 0 ? sum_of_squares(errors) : quantizer.loss({}, clean));
    const bool narrows =
        must_be_narrow && allowed.contains(Remedy::narrow_weights) && !quantizer.signed_products.empty();
    const Setting start = narrows ? Setting{{Remedy::narrow_weights}} : Setting{};
    std::vector<Rung>& rungs = ladders_[i].rungs;
    rungs.emplace_back().square = std::max(loss, quantizer.clipping());
    if (quantizer.clipping() > loss / 2) ladders_[i].harm = QuantizerHarm::clipping;
    if (saturate.contains(i)) ladders_[i].harm = QuantizerHarm::saturation;
    if (saturate.contains(i) && narrows && !quantizer.lacks_original)
      rungs.push_back({start, quantizer.loss(start, clean)});
    for (const Setting& setting : quantizer.ladder(allowed, start))
      rungs.push_back({setting, loss_with(quantizer, setting, loss, clean)});
  }
  // An error is taken to reach the outputs in proportion to its size.
  const std::vector<Cost> costs = costs_of(truth, places, names_of(scheme.clean_model.graph.outputs));
  for (std::size_t i = 0; i < ladders_.size(); ++i) {
    for (Rung& rung : ladders_[i].rungs) rung.square = losses[i] > 0 ? rung.square / losses[i] * costs[i].square : 0;
    ladders_[i].cost = {ladders_[i].rungs[0].square, costs[i].is_measured_alone};
  }
  prices_.emplace(scheme, truth);
  add_steps();
}

void Course::refine(std::size_t steps, const TensorMap& inputs) {
  const std::vector<std::size_t> reached = rungs_after(steps);
  Spill spill(options_.memory);
  Truth truth(scheme_.clean_model, inputs, {}, spill, options_.timeout);
  const double negligible = kNegligibleShare * expected_square(steps) / static_cast<double>(ladders_.size());
  std::vector<std::size_t> open;
  std::vector<Alterations> places;
  for (std::size_t i = 0; i < ladders_.size(); ++i) {
    const Setting& setting = ladders_[i].rungs[reached[i]].setting;
    if (reached[i] > 0 && ladders_[i].rungs[reached[i]].square <= negligible) continue;
    open.push_back(i);
    places.push_back(adding(scheme_.quantizers[i]->errors(setting, {scheme_.clean, truth}), spill));
  }
  const std::vector<Cost> costs = costs_of(truth, places, names_of(scheme_.clean_model.graph.outputs), 0);
  const double memory = expected_square(steps) * kStillInView < expected_square(last_refined_) ? 0 : 0.5;
  for (std::size_t place = 0; place < open.size(); ++place) {
    const std::span<Rung> rungs = std::span(ladders_[open[place]].rungs).subspan(reached[open[place]]);
    const double old = rungs[0].square;
    const double now = std::lerp(costs[place].square, old, memory);
    for (Rung& rung : rungs) rung.square = old > 0 ? rung.square / old * now : 0;
    rungs[0].square = now;
  }
  steps_.resize(last_refined_ = steps);
  add_steps();
}

std::vector<std::size_t> Course::rungs_after(std::size_t steps) const {
  std::vector<std::size_t> reached(ladders_.size());
  for (const Step& step : std::span(steps_).first(steps)) reached[step.quantizer] = step.rung;
  return reached;
}

Prices Course::prices_after(std::size_t steps) const {
  Prices prices = prices_.value();
  for (const Step& step : std::span(steps_).first(steps))
    prices.change(step.quantizer, ladders_[step.quantizer].rungs[step.rung].setting);
  return prices;
}

double Course::expected_square(std::size_t steps) const {
  const std::vector<std::size_t> reached = rungs_after(steps);
  double square = 0;
  for (std::size_t i = 0; i < ladders_.size(); ++i) square += ladders_[i].rungs[reached[i]].square;
  return square;
}

void Course::add_steps() {
  std::vector<std::size_t> reached = rungs_after(size());
  Prices prices = prices_after(size());
  const auto take = [&](std::size_t quantizer, std::size_t rung) {
    const Setting& setting = ladders_[quantizer].rungs[rung].setting;
    steps_.push_back({quantizer, rung, cost(size()) + prices.cost_of(quantizer, setting)});
    prices.change(quantizer, setting);
    reached[quantizer] = rung;
  };
  for (std::size_t i = 0; i < ladders_.size(); ++i) {
    const std::vector<Rung>& rungs = ladders_[i].rungs;
    if (reached[i] == 0 && rungs.size() > 1 && rungs[1].setting.remedies == Remedies{Remedy::narrow_weights})
      take(i, 1);
  }
  for (;;) {
    std::optional<std::pair<std::size_t, std::size_t>> best;
    double best_worth = -1;
    for (std::size_t i = 0; i < ladders_.size(); ++i) {
      const std::vector<Rung>& rungs = ladders_[i].rungs;
      for (std::size_t rung = reached[i] + 1; rung < rungs.size(); ++rung) {
        const double gain = rungs[reached[i]].square - rungs[rung].square;
        // What cost nothing on this sample may on others, so the course ends with every quantizer at its best.
        const bool is_last_resort = rung + 1 == rungs.size() && gain == 0;
        const double worth = gain > 0 || is_last_resort ? gain / prices.cost_of(i, rungs[rung].setting) : -1;
        if (worth > best_worth) std::tie(best_worth, best) = std::pair(worth, std::pair(i, rung));
      }
    }
    if (!best) return;
    // A cheaper rung on the way may be all that is still needed.
    const auto [quantizer, aim] = *best;
    const std::vector<Rung>& rungs = ladders_[quantizer].rungs;
    for (std::size_t rung = reached[quantizer] + 1; rung <= aim; ++rung) {
      if (rung != aim && rungs[rung].square >= kWorthATrial * rungs[reached[quantizer]].square) continue;
      if (rungs[rung].setting.has(Remedy::in_float)) {
        for (const std::size_t other : activations_around(scheme_, quantizer)) {
          if (reached[other] + 1 < ladders_[other].rungs.size()) take(other, ladders_[other].rungs.size() - 1);
        }
      }
      take(quantizer, rung);
    }
  }
}

std::size_t Course::free_steps() const {
  const auto widens = [&](const Step& step) {
    return *ladders_[step.quantizer].rungs[step.rung].setting.remedies.rbegin() > Remedy::narrow_weights;
  };
  return std::ranges::find_if(steps_, widens) - steps_.begin();
}

Plan Course::plan(std::size_t steps) const {
  const std::vector<std::size_t> reached = rungs_after(steps);
  Plan plan(ladders_.size());
  for (std::size_t i = 0; i < plan.size(); ++i) plan[i] = ladders_[i].rungs[reached[i]].setting;
  return plan;
}

Footprint Course::footprint(std::size_t steps) const { return prices_after(steps).footprint(); }

std::vector<QuantizerRow> Course::ranking(std::size_t steps) const {
  const Plan settings = plan(steps);
  const bool is_kl = generation::token_logits_of(scheme_.clean_model.graph).has_value();
  double total = 0;
  for (const Ladder& ladder : ladders_) total += ladder.cost.square;
  std::vector<QuantizerRow> rows;
  for (std::size_t i = 0; i < ladders_.size(); ++i) {
    QuantizerRow& row = rows.emplace_back(scheme_.quantizers[i]->describe(settings[i]));
    const double square = ladders_[i].cost.square;
    row.error = is_kl ? square : std::sqrt(square);
    row.fraction = total > 0 ? square / total : 0;
    row.is_measured_alone = ladders_[i].cost.is_measured_alone;
    row.harm = ladders_[i].harm.value_or(row.harm);
    row.remedies = settings[i].remedies;
  }
  std::ranges::stable_sort(rows, std::greater(), &QuantizerRow::error);
  return rows;
}

}  // namespace whydiff::requantize
