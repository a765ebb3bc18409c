#include "replay/fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "core/progress.h"
#include "device/rounding.h"
#include "exact/traits.h"
#include "replay/replay.h"
#include "replay/witness.h"

namespace whydiff {
namespace {

using Scope = Habit::Scope;
using Steps = std::vector<const Check*>;

/// Each costs a run for each habit, so only so many of a kind are asked.
constexpr std::size_t kMostWitnesses = 4;
/// Unrounded inputs and weights make at most 1.7 roundings. A sum of eight terms in f16 makes more.
constexpr double kManyRoundings = 2;
/// No exact habit makes a relative error this large. A clamped mask does, and would drown what the other values show.
constexpr double kGrossError = 0.3;
/// A bias with this share of the squared error outweighs any scatter beside it.
constexpr double kAllButScatter = 0.9;
/// So many kinds of operator are not all wrong at once: the device is misdescribed.
constexpr std::size_t kKindsThatShareAHabit = 3;

/// Relative. 8-bit weights cost ten times this, and there are many kinds to try.
constexpr double kLeastErrorOf8Bits = 3e-4;

std::vector<Habit> integer_weights() {
  std::vector<Habit> habits;
  for (const WeightGrid& grid : weight_grids())
    habits.push_back({.scope = Scope::products, .fields = {.weights = Number::i8}, .grid = grid});
  return habits;
}

/// The habits that can be simulated to the last digit. Of two that explain as much, the first is taken.
std::vector<Habit> exact_habits(Number storage, double error) {
  constexpr Rounding kCut = Rounding::toward_zero;
  std::vector<Habit> habits;
  // A converter mostly rounds the weights on the host, but may leave that to the device.
  if (roundoff_of(storage) > kLeastRoundoff)
    habits = {{.fields = {.weights = storage, .rounding = kCut}},
              {.fields = {.weights = Number::f32, .rounding = kCut}}};
  habits.push_back({.fields = {.rounding = kCut}});
  for (const Number number : {Number::tf32, Number::f16, Number::bf16, Number::i8}) {
    const bool is_narrower = roundoff_of(number) > roundoff_of(storage) || number == Number::i8;
    if (is_narrower && number != Number::tf32 && number != Number::i8) {
      for (const bool cuts : {false, true}) {
        habits.push_back({.fields = {.weights = number}, .grid = {.cuts = cuts}});
        if (number != Number::f16) continue;
        habits.push_back(habits.back());
        habits.back().fields.subnormals = Subnormals::flushed;
      }
    }
    if (number == Number::i8 && error > kLeastErrorOf8Bits)
      std::ranges::copy(integer_weights(), std::back_inserter(habits));
    if (is_narrower) habits.push_back({Scope::products, {}, {.operands = number, .rounding = Rounding::nearest}});
    if (is_narrower && number == Number::f16) {
      habits.push_back(habits.back());
      habits.back().fields.subnormals = Subnormals::flushed;
    }
    if ((is_narrower || number == storage) && number != Number::i8) {
      habits.push_back({Scope::products, {}, {.operands = number, .rounding = kCut}});
    }
  }
  return habits;
}

/// A few of the steps, from every kind of operator in turn, and the quickest of each first.
Steps witnesses_among(Steps steps, const Truth& truth) {
  const auto cost = [](const Check* step) {
    return std::pair(step->size < 256, static_cast<double>(step->size) * std::max(step->work.terms, 1.0));
  };
  std::ranges::stable_sort(steps, {}, cost);
  std::map<std::string, int> seen;
  std::map<const Check*, int> turn;
  for (const Check* step : steps) turn[step] = seen[kind_of(truth, step->nodes)]++;
  std::ranges::stable_sort(steps, {}, [&](const Check* step) { return turn.at(step); });
  Steps chosen;
  for (const Check* step : steps) {
    const auto alike =
        std::ranges::count(chosen, step->work.multiplies, [](const Check* c) { return c->work.multiplies; });
    if (alike < kMostWitnesses) chosen.push_back(step);
  }
  return chosen;
}

class Fit {
 public:
  Fit(const Replayer& replayer, const std::vector<Check>& checks, Habits& habits)
      : replayer_(replayer), truth_(replayer.truth()), habits_(habits) {
    for (const Check& check : checks) {
      const bool is_judged = check.outcome == Check::Outcome::wrong || check.outcome == Check::Outcome::healthy;
      const auto facts = truth_.facts.find(check.tensor);
      if (!is_judged || facts == truth_.facts.end() || !is_float(facts->second.type) || !std::isfinite(check.score))
        continue;
      if (check.is_surprising()) surprising_.push_back(&check);
      if (!check.is_surprising() && !check.work.arithmetic.empty() && check.score > 0) plain_.push_back(&check);
    }
  }

  void run() {
    if (replayer_.arithmetic().stores_integers() || fit_grid()) return fit_weight_grid();
    if (surprising_.empty()) return;
    while (adopt_best_exact_habit()) report_progress("fitting the device's arithmetic");
    fit_accumulators(true);
    fit_accumulators(false);
    fit_widespread();
  }

 private:
  Habits with(const Habit& habit) const {
    Habits habits = habits_;
    habits.adopted.push_back(habit);
    return habits;
  }
  bool is_open(const Habit& habit) const {
    return std::ranges::count(habits_.adopted, habit) + std::ranges::count(habits_.refused, habit) == 0;
  }
  bool passes(const Check& step, const Habits& habits, Care care) const {
    return replayer_.judge(step.tensor, habits, care).outcome == Check::Outcome::healthy;
  }
  /// The rule for every habit: one step that needs an excuse of its own has none.
  bool settle(const Habit& habit, std::size_t supporters, bool is_opposed) {
    if (supporters == 0) return false;
    const bool is_shared = supporters > 1 || !is_opposed;
    (is_shared ? habits_.adopted : habits_.refused).push_back(habit);
    return is_shared;
  }

  bool fit_grid() {
    const Habit habit{.storage = Number::i8};
    if (replayer_.rules().storage_given || !is_open(habit)) return false;
    const auto has_grid = [&](const std::string& tensor, Number storage) {
      if (!truth_.tensors.contains(tensor)) return false;
      // No calibration gives whole numbers, but a kernel that converts through an integer does.
      const std::optional<Grid> grid = grid_of(replayer_.recorded(tensor));
      // A narrow float type is a grid too, between two powers of two.
      const double float_step = grid ? 2 * roundoff_of(storage) * std::max(-grid->low, grid->high) : 0;
      return grid && grid->step != 1 && grid->step > float_step && !grid_of(load(truth_.tensors, tensor));
    };
    std::size_t supporters = 0;
    for (const Check* step : surprising_) {
      if (step->outcome != Check::Outcome::wrong || supporters > 1) continue;
      // A ramp's few values fit some grid by chance, which is too little against a live runtime's own word.
      if (step->size < kLeastForGrid && !replayer_.rules().is_dump) continue;
      // A few values show no grid, but those that they came from may.
      const Names telling = step->size < kLeastForGrid ? replayer_.leaves_of(step->nodes) : Names{};
      const auto is_on_grid = [&](const std::string& tensor) { return has_grid(tensor, step->shown.storage); };
      const bool shows_grid = is_on_grid(step->tensor) || std::ranges::any_of(telling, is_on_grid);
      supporters += shows_grid && passes(*step, with(habit), Care::full) ? 1 : 0;
    }
    return settle(habit, supporters, !plain_.empty());
  }

  std::vector<HabitWitness> hear(Steps steps) const {
    std::erase_if(steps, [](const Check* step) { return !(step->error < kGrossError); });
    std::vector<HabitWitness> witnesses;
    for (const Check* step : witnesses_among(steps, truth_)) witnesses.emplace_back(replayer_, *step, habits_);
    return witnesses;
  }

  /// A constant that one kind of operator reads unrounded says nothing of the products' weights.
  bool fit_wide_weights(const std::vector<HabitWitness>& witnesses) {
    bool is_any_new = false;
    for (const HabitWitness& witness : witnesses) {
      Habit wide{.fields = {.weights = Number::f32}};
      if (!witness.step().work.multiplies) {
        wide.scope = Scope::one_operator;
        wide.op_type = kind_of(truth_, witness.step().nodes);
      }
      if (witness.lacks_known() && is_open(wide)) is_any_new = settle(wide, 1, false);
    }
    return is_any_new;
  }

  struct Candidate {
    Habit habit;
    Steps supporters;
  };

  /// The habit whose trace is plainest in the witnesses' errors.
  std::optional<Candidate> best_of(const std::vector<Habit>& habits, const std::vector<HabitWitness>& witnesses) const {
    std::optional<Candidate> best;
    double most_evidence = 0;
    for (const Habit& habit : habits) {
      double evidence = 0;
      Steps supporters;
      for (const HabitWitness& witness : witnesses) {
        if (!is_open(habit) || !covers(habit, truth_, witness.step().nodes)) continue;
        const double own = witness.evidence_for(with(habit));
        evidence += std::max(own, 0.0);
        if (own > 0) supporters.push_back(&witness.step());
      }
      if (evidence <= (best ? most_evidence + kSignificant : 0)) continue;
      best = {habit, supporters};
      most_evidence = evidence;
    }
    if (!best || !best->habit.grid.is_exact) return best;
    // A converter's own choice of range leaves much the same trace as the nearest of these.
    const auto is_explained = [&](const Check* step) { return passes(*step, with(best->habit), Care::quick); };
    best->habit.grid.is_exact =
        2 * std::ranges::count_if(best->supporters, is_explained) > std::ssize(best->supporters);
    return is_open(best->habit) ? best : std::nullopt;
  }

  /// Until it is known how an integer device rounds its weights, only gross faults show in its products.
  void fit_weight_grid() {
    if (habits_.weight_grid(truth_, {}).is_exact) return;
    Steps products;
    for (const Steps* steps : {&surprising_, &plain_})
      std::ranges::copy_if(*steps, std::back_inserter(products), [&](const Check* step) { return has_weights(*step); });
    if (const auto best = best_of(integer_weights(), hear(products))) habits_.adopted.push_back(best->habit);
  }

  bool has_weights(const Check& step) const {
    return std::ranges::any_of(step.nodes, [&](std::size_t position) {
      const Node& node = truth_.node(position);
      return traits::multiplies(node) && node.inputs.size() > 1 && is_weight(truth_, node.inputs[1]);
    });
  }

  bool adopt_best_exact_habit() {
    const std::vector<HabitWitness> witnesses = hear(surprising_);
    const bool knows_weights =
        habits_.describe(replayer_.stated(surprising_[0]->nodes), truth_, {}).weights ||
        std::ranges::any_of(habits_.adopted, [](const Habit& habit) { return habit.fields.weights == Number::i8; });
    const Number widest = std::ranges::min(surprising_, {}, [](const Check* step) {
                            return roundoff_of(step->shown.storage);
                          })->shown.storage;
    const auto candidate =
        best_of(exact_habits(widest, std::ranges::max(surprising_, {}, &Check::error)->error), witnesses);
    if (!candidate) return !knows_weights && fit_wide_weights(witnesses);
    const Habit& best = candidate->habit;
    const std::size_t supporters = candidate->supporters.size();
    const auto opposes = [&](const HabitWitness& peer) {
      return covers(best, truth_, peer.step().nodes) && peer.evidence_for(with(best)) < 0;
    };
    // One circuit does a device's rounding, so most of the steps that can show it must agree.
    const auto count_sharp = [](const Steps& steps) {
      return std::ranges::count_if(steps, [](const Check* step) { return step->roundings.has_value(); });
    };
    if (best.scope == Scope::all_steps && best.fields.rounding && count_sharp(plain_) > count_sharp(surprising_)) {
      habits_.refused.push_back(best);
      return true;
    }
    settle(best, supporters, supporters == 1 && std::ranges::any_of(hear(plain_), opposes));
    return true;
  }

  /// The order of a sum cannot be known, so its accumulator shows in how far the results scatter, apart from any bias.
  bool may_show_accumulator(const Check& step) const {
    if (step.work.terms <= 1) return false;
    if (!step.roundings) return step.outcome == Check::Outcome::wrong;
    return *step.roundings * std::sqrt(1 - (step.bias ? step.bias->share : 0)) > kManyRoundings;
  }

  bool rounds_to_nearest() const {
    return std::ranges::count(plain_, Rounding::nearest, [](const Check* step) { return step->shown.rounding; }) > 1;
  }

  /// Sums that are cut in an unknown order match no trace. They shrink, by about as much as they scatter.
  bool may_cut_sums(const Check& step) const {
    if (step.shown.storage != Number::f16 || !step.bias || step.bias->kind != Bias::Kind::gain || step.bias->size > 0)
      return false;
    const Regression::Slope slope = HabitWitness(replayer_, step, habits_).slope_on_cuts();
    return step.bias->share < kAllBias && slope.value > 0.5;
  }

  /// The first kind of accumulator that explains the step.
  std::optional<Habit> accumulator_of(const Check& step) const {
    const Check known = replayer_.judge(step.tensor, habits_, Care::full);
    if (!known.is_surprising() || !may_show_accumulator(known)) return std::nullopt;
    const bool is_half = step.shown.storage == Number::f16;
    const auto is_seen_elsewhere = [&](const Habit& habit) {
      return std::ranges::count(habits_.adopted, habit.fields, &Habit::fields) > 0;
    };
    Habit habit{Scope::one_operator, {}, {}, kind_of(truth_, step.nodes)};
    for (const auto rounding : {std::optional<Rounding>(), std::optional(Rounding::toward_zero)}) {
      for (const auto subnormals : {std::optional<Subnormals>(), std::optional(Subnormals::flushed)}) {
        habit.fields = {
            .accumulator = is_half ? Number::f16 : Number::f32, .rounding = rounding, .subnormals = subnormals};
        if (!is_open(habit) || (!is_half && (!rounding || subnormals)) || (is_half && rounding && rounds_to_nearest()))
          continue;
        // A long sum can lose a share of its value, as a fault does. Then it needs more evidence than scatter.
        // Bars of equal pixels give a product's drift the shape of a term, which the step's own test tells from a lost
        // one.
        const bool is_all_bias = known.bias && !(known.work.multiplies && known.bias->kind == Bias::Kind::term) &&
                                 known.bias->share > (known.roundings ? kAllButScatter : kAllBias);
        const bool is_plausible = rounding && !subnormals && !is_all_bias && may_cut_sums(known);
        if ((rounding || subnormals || is_all_bias) && !is_seen_elsewhere(habit) && !is_plausible) {
          Habit serial = habit;
          serial.fields.order = SumOrder::sequential;
          if (!HabitWitness(replayer_, known, habits_).resembles(with(serial), is_all_bias ? 0.5 : 0)) continue;
        }
        if (passes(step, with(habit), Care::full)) return habit;
      }
    }
    return std::nullopt;
  }

  void fit_accumulators(bool of_products) {
    std::map<std::string, Steps> by_kind;
    for (const Check* step : surprising_) {
      if (step->work.multiplies == of_products && may_show_accumulator(*step))
        by_kind[kind_of(truth_, step->nodes)].push_back(step);
    }
    std::map<std::string, std::vector<Habit>> found;
    std::size_t in_all = 0;
    for (const auto& [kind, steps] : by_kind) {
      for (const Check* step : witnesses_among(steps, truth_)) {
        if (const std::optional<Habit> habit = accumulator_of(*step)) found[kind].push_back(*habit);
      }
      in_all += found[kind].size();
    }
    for (const auto& [kind, habits] : found) {
      std::size_t wide_alike = 0;
      bool is_opposed = false;
      for (const Check* peer : plain_) {
        if (peer->shown.accumulator != Number::f32 || peer->shown.storage != Number::f16) continue;
        wide_alike += kind_of(truth_, peer->nodes) == kind ? 1 : 0;
        is_opposed = is_opposed || wide_alike > 0 || (of_products && peer->work.multiplies);
      }
      // Scatter is weak evidence, so here the like steps must not be outnumbered either.
      const std::size_t supporters = wide_alike > by_kind.at(kind).size() ? 1 : of_products ? in_all : habits.size();
      for (const Habit& habit : habits) {
        if (is_open(habit)) settle(habit, supporters, is_opposed);
      }
    }
  }

  /// Habits that leave no trace to match, as when a kernel has roundings of its own inside.
  void fit_widespread() {
    const auto is_widespread = [&](const Habits& habits) {
      NameSet kinds;
      std::map<std::string, std::size_t> asked;
      for (const Check* step : surprising_) {
        const std::string& kind = truth_.node(step->nodes.back()).op_type;
        if (step->outcome != Check::Outcome::wrong || kinds.contains(kind) || ++asked[kind] > kMostWitnesses) continue;
        if (!passes(*step, habits, Care::full)) kinds.insert(kind);
      }
      return kinds.size() >= kKindsThatShareAHabit;
    };
    const auto wrong = std::ranges::count(surprising_, Check::Outcome::wrong, &Check::outcome);
    if (wrong < kKindsThatShareAHabit || 2 * wrong < plain_.size() || !is_widespread(habits_)) return;
    std::vector<Habit> candidates{{.fields = {.rounding = Rounding::toward_zero}}};
    if (surprising_[0]->shown.storage == Number::f16) {
      candidates.push_back({.fields = {.accumulator = Number::f16, .rounding = Rounding::toward_zero}});
    } else if (!replayer_.rules().storage_known && size_of(replayer_.precision()) > 2) {
      candidates = {{.storage = Number::f16}, {.storage = Number::bf16}};
    }
    const auto found =
        std::ranges::find_if(candidates, [&](const Habit& habit) { return !is_widespread(with(habit)); });
    if (found != candidates.end()) habits_.adopted.push_back(*found);
  }

  const Replayer& replayer_;
  Truth& truth_;
  Habits& habits_;
  Steps surprising_;
  Steps plain_;
};

}  // namespace

bool fit_habits(const Replayer& replayer, const std::vector<Check>& checks, Habits& habits) {
  const std::size_t before = habits.adopted.size();
  if (replayer.rules().may_have_habits) Fit(replayer, checks, habits).run();
  return habits.adopted.size() > before;
}

}  // namespace whydiff
