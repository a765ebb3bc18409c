#include <algorithm>
#include <set>

#include "core/cancel.h"
#include "exact/layout.h"
#include "exact/operators/ml/families.h"
#include "exact/operators/ml/forest.h"
#include "exact/operators/ml/scores.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

/// Numbered as TreeEnsemble numbers them.
enum class Aggregate : std::uint8_t { average, sum, min, max };

struct Tally {
  /// [samples, targets]
  Reals scores;
  /// For each sample, how far f32 may move a score.
  std::vector<double> rounding;
};

double aggregated(std::span<const double> votes, Aggregate aggregate, Index trees, const Sums& sums) {
  if (votes.empty()) return 0;
  if (aggregate == Aggregate::min) return std::ranges::min(votes);
  if (aggregate == Aggregate::max) return std::ranges::max(votes);
  return sum_of(votes, sums) / static_cast<double>(aggregate == Aggregate::average ? trees : 1);
}

/// `base` is empty, or has a value for each target.
Tally tally(const Call& call, const Forest& forest, Index targets, Aggregate aggregate, std::span<const double> base) {
  require(base.empty() || std::ssize(base) == targets, "base_values must have an entry for each score");
  // A threshold may be the very f32 number that an earlier operator rounds to.
  const DType type = is_float(call.type(0)) ? call.type(0) : DType::f32;
  const Reals x = mapped(samples_of(call), [=](double value) { return as_declared(value, type); });
  const Index trees = std::ssize(forest.roots);
  Tally result{Reals::uninitialized({x.shape()[0], targets}), std::vector<double>(x.shape()[0])};
  in_ranges(x.shape()[0], trees + targets, [&](Index first, Index last) {
    std::vector<std::vector<double>> votes(targets);
    for (Index i = first; i < last; ++i) {
      stop_if_cancelled();
      for (const Index root : forest.roots) {
        for (const Forest::Vote& vote : forest.votes_for(root, x.row(i, x.shape()[1])))
          votes[vote.target].push_back(vote.weight);
      }
      for (Index target = 0; target < targets; ++target) {
        const double start = base.empty() ? 0 : base[target];
        result.scores[i * targets + target] = start + aggregated(votes[target], aggregate, trees, call.sums());
        const double size = sum_of(votes[target], {}, [](double vote) { return std::abs(vote); }) + std::abs(start);
        result.rounding[i] = std::max(result.rounding[i], 2 * rounding_of_sum(trees, size));
        votes[target].clear();
      }
    }
  });
  return result;
}

Index target_count(const Call& call) {
  const Index targets = call.int_attribute("n_targets");
  require(targets > 0 && targets <= INT32_MAX, "n_targets is out of range");
  return targets;
}

Outputs tree_ensemble(const Call& call) {
  const Index targets = target_count(call);
  const Index aggregate = call.int_attribute("aggregate_function", 1);
  const Index transform = call.int_attribute("post_transform", 0);
  require(aggregate >= 0 && aggregate <= static_cast<Index>(Aggregate::max), "there is no such aggregate_function");
  require(transform >= 0 && transform <= static_cast<Index>(Transform::probit), "there is no such post_transform");
  const DType type = call.float_input(0).type;
  Reals y = tally(call, forest_by_positions(call, targets), targets, static_cast<Aggregate>(aggregate), {}).scores;
  transform_rows(call, static_cast<Transform>(transform), 0, y);
  return y.as(type);
}

Outputs tree_regressor(const Call& call) {
  const Index targets = target_count(call);
  const std::string_view name = call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Aggregate aggregate = name == "SUM"       ? Aggregate::sum
                              : name == "AVERAGE" ? Aggregate::average
                              : name == "MIN"     ? Aggregate::min
                                                  : Aggregate::max;
  const std::vector<double> base = reals_attribute(call, "base_values");
  Reals y = tally(call, forest_by_ids(call, "target", targets), targets, aggregate, base).scores;
  transform_rows(call, transform_of(call), 0, y);
  return y.as(DType::f32);
}

/// Exporters store only the second class's score, under either id: a forest's probability, or a booster's margin.
Tally binary_tally(const Call& call, const Forest& forest, Index id) {
  std::vector<double> base = reals_attribute(call, "base_values");
  if (base.size() == 2) throw Unsupported("two base values for the one score of two classes are undefined");
  if (base.size() == 1) base.push_back(base[0]);
  Tally result = tally(call, forest, 2, Aggregate::sum, base);
  const Transform transform = transform_of(call);
  const auto is_negative = [](double weight) { return weight < 0; };
  const bool is_probability =
      transform == Transform::probit ||
      (transform == Transform::none && (std::ranges::none_of(reals_attribute(call, "class_weights"), is_negative) ||
                                        reads_margin_as_probability(call)));
  result.scores = with_first_class(Reals(sliced(result.scores.tensor(), 1, id, 1)), is_probability);
  return result;
}

Outputs tree_classifier(const Call& call) {
  const Index classes = class_count(call);
  const Forest forest = forest_by_ids(call, "class", classes);
  const Shape& ids = call.ints_attribute("class_ids");
  const bool is_binary = classes == 2 && !ids.empty() && std::ranges::count(ids, ids[0]) == std::ssize(ids);
  Tally result = is_binary ? binary_tally(call, forest, ids[0])
                           : tally(call, forest, classes, Aggregate::sum, reals_attribute(call, "base_values"));
  const Decisions decisions = best_classes(result.scores, result.rounding);
  transform_rows(call, transform_of(call), 1, result.scores);
  return classified(call, decisions, result.scores);
}

double each_tree(const terms::Use& use) {
  if (const auto* roots = use.node.find<Shape>("tree_roots")) return static_cast<double>(roots->size());
  std::set<Index> trees;
  if (const auto* ids = use.node.find<Shape>("nodes_treeids")) trees.insert(ids->begin(), ids->end());
  return static_cast<double>(trees.size());
}

/// The input is only compared, so nothing rounds it: a value that equals a threshold must take the right branch.
constexpr Description kTrees{.kind = Kind::reduction,
                             .properties = kSteps | kCancels | kDiscardsNan | kAbsoluteError,
                             .settings = {0},
                             .terms = each_tree,
                             .f16_since = kNoOpset};

constexpr Operator kMlTreeOperators[] = {
    {"TreeEnsemble", tree_ensemble, kTrees, 1,
     "aggregate_function post_transform n_targets tree_roots leaf_targetids leaf_weights membership_values "
     "nodes_falseleafs nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes "
     "nodes_splits nodes_trueleafs nodes_truenodeids"},
    {"TreeEnsembleClassifier", tree_classifier, kTrees, 1,
     "post_transform:NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO base_values base_values_as_tensor class_ids class_nodeids "
     "class_treeids class_weights class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes "
     "nodes_nodeids nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor"},
    {"TreeEnsembleRegressor", tree_regressor, kTrees, 1,
     "post_transform:NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO aggregate_function:SUM|AVERAGE|MIN|MAX base_values "
     "base_values_as_tensor n_targets target_ids target_nodeids target_treeids target_weights "
     "target_weights_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "
     "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor"},
};

}  // namespace

Family ml_tree_operators() { return kMlTreeOperators; }

}  // namespace whydiff::exact
