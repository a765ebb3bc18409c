#include "replay/replay.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/loss.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "core/thresholds.h"
#include "exact/host.h"
#include "exact/traits.h"
#include "metrics/alike.h"
#include "metrics/masks.h"
#include "metrics/metrics.h"
#include "replay/fit.h"
#include "replay/fusion.h"
#include "replay/injection.h"
#include "replay/integer_kernels.h"
#include "replay/readings.h"
#include "replay/tiles.h"
#include "replay/unrecorded.h"

namespace whydiff {
namespace {

using Outcome = Check::Outcome;
using Reason = replay_facts::Unjudged::Reason;

/// Conv, BatchNormalization, Add and an activation make the longest common fusion.
constexpr int kLongestFusedTail = 3;
/// Or a later operator with a wide budget would excuse a small fault.
constexpr double kFarBetterFit = 4;
/// A smaller tensor may fit a narrow type by chance.
constexpr std::int64_t kLeastTellingSize = 4;
/// An operator whose inputs are this many times too large is fed garbage, and is not judged by it.
constexpr double kGarbageRatio = 1000;
/// A relative error that no quantization explains.
constexpr double kRuined = 0.5;
/// Of the largest tensors of the steps that are replayed side by side. A step that is too large gets all the threads.
constexpr std::int64_t kValuesAtOnce = 1 << 22;

}  // namespace

Replayer::Replayer(Truth& truth, Recording recording, Rules rules, std::vector<Partition> others)
    : truth_(&truth), recording_(std::move(recording)), rules_(rules), others_(std::move(others)) {}

Replayer Replayer::with(Recording recording) const {
  Replayer same(*truth_, std::move(recording), rules_, others_);
  same.habits_ = habits_;
  return same;
}

const Replayer::Partition* Replayer::partition_of(const NodeList& nodes) const {
  const auto found = std::ranges::find_if(others_, [&](const Partition& other) {
    return !nodes.empty() && std::ranges::all_of(nodes, [&](std::size_t position) {
      const Names& outputs = truth_->node(position).outputs;
      return other.nodes->contains(outputs[0]) || (position != nodes.back() && truth_->edges.is_constant(outputs[0]));
    });
  });
  return found == others_.end() ? nullptr : &*found;
}

DeviceModel Replayer::stated(const NodeList& nodes) const {
  const Partition* other = partition_of(nodes);
  DeviceModel device = other == nullptr ? rules_.device : other->device;
  for (const std::size_t position : nodes) {
    if (!truth_->node(position).host) continue;
    for (const auto& [field, word] : truth_->node(position).host->arithmetic) set_field(device, field, word);
  }
  return device;
}

const Habits& Replayer::habits_of(const NodeList& nodes) const {
  const Partition* other = partition_of(nodes);
  return other == nullptr ? habits_ : other->habits;
}

Arithmetic Replayer::arithmetic() const {
  return {habits_.describe(rules_.device, *truth_, {}), rules_.keeps_wide_types};
}

NodeList Replayer::nodes_of(const std::string& tensor) const {
  const auto is_leaf = [&](const std::string& name) { return name != tensor && recording_.contains(name); };
  return truth_->edges.nodes_behind({tensor}, is_leaf);
}

Scenario Replayer::scenario(const std::string& tensor) const {
  Scenario scenario{tensor, nodes_of(tensor), truth_->lookup_in(recording_), arithmetic()};
  scenario.arithmetic.device = habits_of(scenario.nodes).describe(stated(scenario.nodes), *truth_, scenario.nodes);
  scenario.arithmetic.weight_grid = habits_of(scenario.nodes).weight_grid(*truth_, scenario.nodes);
  // An integer kernel may be a step off. A runtime that only quantizes floats, or merges two pairs, has no such excuse.
  const auto computes = [&](std::size_t position) {
    return !traits::only_converts_or_moves(truth_->model, truth_->node(position));
  };
  scenario.arithmetic.requantizes =
      truth_->node_names(scenario.nodes).size() > 1 &&
      (rules_.is_dump || std::ranges::any_of(scenario.nodes, computes) || rescales(*truth_, scenario.nodes));
  // A runtime may skip a Cast to a narrow type and back, so what follows one is only as precise as that type.
  for (const std::size_t position : scenario.nodes) {
    if (traits::dequantizes(truth_->node(position))) continue;
    if (traits::may_work_in_half(truth_->node(position)))
      scenario.arithmetic.least_precise = coarser(scenario.arithmetic.least_precise, DType::f16);
    for (const std::string& name : truth_->node(position).inputs) {
      const auto facts = truth_->facts.find(name);
      if (facts == truth_->facts.end() || !is_float(facts->second.type) || truth_->edges.is_constant(name)) continue;
      scenario.arithmetic.least_precise = coarser(scenario.arithmetic.least_precise, facts->second.type);
    }
  }
  return scenario;
}

Scenario Replayer::step(const std::string& tensor, const Habits& habits) const {
  Scenario step = scenario(tensor);
  DeviceModel& device = step.arithmetic.device = habits.describe(stated(step.nodes), *truth_, step.nodes);
  const Tensor got = recorded(tensor);
  if (device.storage == Number::i8) {
    const auto reads_ruined_values = [&] {
      return std::ranges::any_of(leaves_of(step.nodes), [&](const std::string& name) {
        const auto metrics =
            truth_->tensors.contains(name) ? measure_alike(load(truth_->tensors, name), recorded(name)) : std::nullopt;
        return metrics && metrics->relative_l2 > kRuined;
      });
    };
    if (truth_->facts.contains(tensor) && is_float(truth_->facts.at(tensor).type))
      step.arithmetic.grid = grid_of_result(*truth_, tensor, got, reads_ruined_values);
    // An operator that has no integer kernel may run in a narrow float type.
    const std::optional<DType> apparent =
        step.arithmetic.grid ? std::nullopt : apparent_precision(*truth_, tensor, got);
    if (apparent && got.size() >= kLeastTellingSize)
      step.arithmetic.least_precise = coarser(step.arithmetic.least_precise, *apparent);
  } else if (!rules_.storage_given && size_of(dtype_of(device.storage)) > 2 && got.size() >= kLeastTellingSize) {
    // A device may keep only some layers in a narrow type.
    const std::optional<DType> apparent = apparent_precision(*truth_, tensor, got);
    if (apparent) device.storage = number_of(coarser(dtype_of(device.storage), *apparent));
  }
  step.arithmetic.weight_grid = habits.weight_grid(*truth_, step.nodes);
  step.arithmetic.narrowing = narrowing_shown(*truth_, step, got, rules_.default_level);
  return step;
}

Scenario Replayer::step(const std::string& tensor) const { return step(tensor, habits_of(nodes_of(tensor))); }

Names Replayer::leaves_of(const NodeList& nodes) const {
  const Names computed = outputs_of(truth_->model.graph, nodes);
  NameSet seen(computed.begin(), computed.end());
  Names leaves;
  for (const std::size_t position : nodes) {
    for (const std::string& name : truth_->node(position).reads()) {
      if (recording_.contains(name) && seen.insert(name).second) leaves.push_back(name);
    }
  }
  return leaves;
}

bool Replayer::has_misshapen_input(const NodeList& nodes) const {
  return std::ranges::any_of(leaves_of(nodes), [&](const std::string& name) {
    const Shape shape = recording_.at(name).open()->shape();
    const auto facts = truth_->facts.find(name);
    return facts != truth_->facts.end() && shape != facts->second.shape && same_extents(shape, facts->second.shape);
  });
}

bool Replayer::has_poisoned_input(const NodeList& nodes, bool masks_count) const {
  return std::ranges::any_of(leaves_of(nodes), [&](const std::string& name) {
    if (!truth_->tensors.contains(name) || truth_->random_tensors.contains(name)) return false;
    if (!is_float(truth_->facts.at(name).type)) return false;
    const Tensor truth = converted(load(truth_->tensors, name), DType::f64);
    const Tensor got = converted(recorded(name), DType::f64);
    if (!same_extents(truth.shape(), got.shape())) return false;
    const FloatFormat& format = format_of(arithmetic().storage_of(truth_->facts.at(name).type));
    const double limit = kGarbageRatio * std::max(truth_->facts.at(name).peak, 1.0);
    for (std::int64_t i = 0; i < got.size(); ++i) {
      const double due = truth.values<double>()[i];
      const double made = got.values<double>()[i];
      // An earlier node may legally have given a number for NaN.
      if (!std::isinf(due) && std::abs(made) <= limit) continue;
      const Loss loss = loss_of(due, made, format, 0);
      const bool is_kept = !std::isfinite(due) && (loss == Loss::none || loss == Loss::saturated_infinity);
      if (!is_kept && (masks_count || !is_same_mask(due, made))) return true;
    }
    return false;
  });
}

Fact Replayer::why_unknowable(const std::string& tensor) const {
  for (const std::size_t position : nodes_of(tensor)) {
    if (std::ranges::binary_search(truth_->random_nodes, position)) return unjudged(Reason::random);
    for (const std::string& name : truth_->node(position).reads()) {
      const bool is_input = !truth_->edges.producer(name) && !truth_->edges.is_constant(name);
      if (is_input && !recording_.contains(name)) return unjudged(Reason::input_missing, name);
    }
  }
  return {};
}

Fact Replayer::why_no_proof(const Expectation& expectation, const Assessment& assessment) const {
  const NodeList& nodes = expectation.scenario().nodes;
  if (!rules_.is_dump && has_misshapen_input(nodes)) return unjudged(Reason::input_misshapen);
  // A mask that became -Inf still works, so finite errors beside it are the operator's own.
  const bool has_finite_errors =
      assessment.same_shape && (assessment.score > thresholds::kWrongScore || assessment.bias);
  const auto is_saturated = [&](const std::string& leaf) {
    return is_wrong_where_saturated(*truth_, recording_, leaf, expectation, assessment);
  };
  if (has_poisoned_input(nodes, !has_finite_errors) || std::ranges::any_of(leaves_of(nodes), is_saturated))
    return unjudged(Reason::input_poisoned);
  return !assessment.same_shape && expectation.unstable() ? unjudged(Reason::unstable_shape) : Fact();
}

Fact Replayer::why_open(const Expectation& expectation) const {
  for (const std::size_t position : expectation.scenario().nodes) {
    const std::optional<Interpreter::Loan> loan = truth_->interpreter.loan_for(position);
    if (loan && loan->declined) return unjudged(Reason::unsettled, loan->reason);
  }
  return expectation.work().passes_undefined ? unjudged(Reason::reads_undefined) : Fact();
}

Check Replayer::test(const std::string& tensor, const Habits& habits, Care care) const {
  const Tensor got = recorded(tensor);
  Expectation expectation(*truth_, step(tensor, habits), Expectation::Noisy::when_asked);
  Assessment assessment = assess(expectation, got, care);
  if (!assessment.acceptable()) try_other_readings(*truth_, expectation, assessment, got, care);
  Check check = check_of(expectation, assessment, without_free_values(expectation, expectation.value(), got));
  if (assessment.acceptable()) check.readings = readings_in(expectation, got);
  if (assessment.same_shape) check.tile = tile_shown(*truth_, expectation, got);
  const auto unchecked = [&](const Fact& reason) {
    check.outcome = Outcome::unchecked;
    check.reason = reason;
    return check;
  };
  if (assessment.acceptable()) {
    if (!rules_.is_dump && got.shape() != expectation.value().shape() && !has_misshapen_input(check.nodes)) {
      check.outcome = Outcome::wrong;
    }
    const bool shows_nothing = got.size() > 0 && expectation.extent().finite_count == 0;
    return shows_nothing && has_poisoned_input(check.nodes, true) ? unchecked(unjudged(Reason::input_poisoned)) : check;
  }
  if (const Fact reason = why_no_proof(expectation, assessment); !reason.empty()) return unchecked(reason);
  const Failure failure{expectation, assessment, got};
  if (auto legal = rules_.may_have_habits ? check_by_technique(*truth_, failure, habits.techniques) : std::nullopt) {
    legal->tile = check.tile;
    return *legal;
  }
  if (care == Care::quick) return check;
  if (assessment.same_shape) {
    if (std::optional<Check> stored = check_with_all_stored(*truth_, failure)) return *stored;
    // A host's calls were seen one by one as they ran.
    if (auto fused = expectation.last().host ? std::nullopt : check_as_fused(*this, failure)) return *fused;
  }
  if (const Fact reason = why_open(expectation); !reason.empty()) return unchecked(reason);
  const bool reads_nan = std::ranges::any_of(leaves_of(check.nodes), [&](const std::string& name) {
    const Tensor leaf = recorded(name);
    return measure(leaf, leaf).target.nan_count > 0;
  });
  const bool only_lost_nan =
      assessment.score <= thresholds::kWrongScore && !assessment.bias && assessment.count(Mark::non_finite) == 0;
  if (assessment.same_shape && (reads_nan || only_lost_nan)) check.outcome = Outcome::doubtful;
  return check;
}

Check Replayer::judge(const std::string& tensor, const Habits& habits, Care care) const {
  Fact reason = why_unknowable(tensor);
  try {
    if (reason.empty()) return test(tensor, habits, care);
  } catch (const std::runtime_error& failure) {
    reason = unjudged(Reason::unsupported, failure.what());
  }
  return {.tensor = tensor, .nodes = nodes_of(tensor), .reason = reason};
}

Check Replayer::settle(Check plain, const Habits& habits) const {
  const DeviceModel device = habits.describe(stated(plain.nodes), *truth_, plain.nodes);
  const bool has_habits = device != stated(plain.nodes);
  // A gain can make up for rounding toward zero, and then a step is right only by plain arithmetic.
  const bool may_hide_gain =
      has_habits && device.rounding == Rounding::toward_zero && plain.outcome == Outcome::healthy;
  // An integer device's products were judged with no knowledge of its weights.
  const bool is_sharpened = plain.work.multiplies && stated(plain.nodes).storage == Number::i8 &&
                            habits.weight_grid(*truth_, plain.nodes).is_exact;
  if (is_sharpened) {
    Check check = judge(plain.tensor, habits, Care::full);
    check.shown.weights = device.weights;
    return check;
  }
  if (!may_hide_gain && (!plain.is_surprising() || (!has_habits && plain.outcome == Outcome::healthy))) return plain;
  Check check = judge(plain.tensor, habits, Care::full);
  // A wider budget must not excuse a bias that is still there. Only a narrow accumulator drifts so, and a narrow
  // constant is a gain or an offset by itself.
  const bool has_narrow_constants = device.weights && !plain.work.multiplies && size_of(dtype_of(device.storage)) > 2;
  const bool keeps_bias = plain.is_linear && !check.quantized && check.error > plain.error / 2 && !device.accumulator &&
                          !has_narrow_constants && device.rounding != Rounding::toward_zero;
  if (check.outcome == Outcome::healthy && !(has_habits && keeps_bias)) {
    if (!plain.is_surprising()) return plain;
    check.shown = overlaid(overlaid(check.shown, device), check.shown);
    return check;
  }
  // A device need not have its habits in every kernel.
  if (plain.outcome == Outcome::healthy)
    return check.bias && (!plain.roundings || plain.is_surprising()) ? check : plain;
  if (!has_habits) return check;
  plain = judge(plain.tensor, {.techniques = habits.techniques}, Care::full);
  return plain.outcome == Outcome::healthy || check.outcome == Outcome::healthy ? plain : check;
}

Check Replayer::check(const std::string& tensor) const {
  Habits habits = habits_of(nodes_of(tensor));
  const Check plain = judge(tensor, {.techniques = habits.techniques}, Care::quick);
  Check known = settle(plain, habits);
  const bool has_own_habit = known.outcome == Outcome::wrong && fit_habits(*this, {plain}, habits);
  return has_own_habit ? settle(plain, habits) : known;
}

std::optional<std::string> Replayer::move_to_fused_end(const std::string& tensor) {
  const TensorEntry entry = recording_.at(tensor);
  const Tensor got = recorded(tensor);
  const auto error_as = [&](const std::string& name) {
    try {
      return level_between(evaluate(*truth_, scenario(name)).tensor, got);
    } catch (const std::runtime_error&) {
      return HUGE_VAL;
    }
  };
  const double own_error = error_as(tensor);
  std::string end = tensor;
  for (int step = 0; step < kLongestFusedTail; ++step) {
    const NodeList& readers = truth_->edges.consumers(end);
    if (readers.empty() || truth_->edges.is_output(end)) break;
    // x * sigmoid(x) reads x twice, and the last reader ends the group.
    end = truth_->node(readers.back()).outputs[0];
    if (recording_.contains(end) && !identical(recorded(end), got)) break;
    recording_.erase(tensor);
    const bool is_new = recording_.emplace(end, entry).second;
    if (error_as(end) < own_error / kFarBetterFit && check(end).outcome == Outcome::healthy) return end;
    if (is_new) recording_.erase(end);
    recording_[tensor] = entry;
  }
  return std::nullopt;
}

void Replayer::for_each_step(const Names& tensors, std::string_view stage,
                             const std::function<void(std::size_t)>& task) const {
  const auto size_of_tensor = [&](const std::string& name) -> std::int64_t {
    const TensorMap& weights = truth_->model.graph.initializers;
    if (weights.contains(name)) return weights.at(name).size();
    return truth_->facts.contains(name) ? element_count(truth_->facts.at(name).shape) : 0;
  };
  const auto is_large = [&](const std::string& name) { return size_of_tensor(name) * thread_count() > kValuesAtOnce; };
  std::vector<std::size_t> small;
  std::vector<std::size_t> large;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto reads_large = [&](std::size_t node) { return std::ranges::any_of(truth_->node(node).inputs, is_large); };
    (is_large(tensors[i]) || std::ranges::any_of(nodes_of(tensors[i]), reads_large) ? large : small).push_back(i);
  }
  std::atomic<std::int64_t> done = 0;
  const auto do_one = [&](std::size_t i) {
    task(i);
    if (!stage.empty()) report_progress(stage, ++done, std::ssize(tensors));
  };
  parallel_for(std::ssize(small), [&](std::int64_t i) { do_one(small[i]); });
  std::ranges::for_each(large, do_one);
}

std::vector<Check> Replayer::judge_quickly(const Names& tensors, std::string_view stage) const {
  std::vector<Check> checks(tensors.size());
  for_each_step(tensors, stage, [&](std::size_t i) { checks[i] = judge(tensors[i], {}, Care::quick); });
  return checks;
}

std::vector<Check> Replayer::check_all(std::map<std::string, Check> known) {
  const Names tensors = computed_tensors(truth_->model.graph);
  Names open = tensors;
  std::erase_if(open, [&](const std::string& name) { return !recording_.contains(name) || known.contains(name); });
  for (Check& check : judge_quickly(open, "replaying operators")) known.emplace(check.tensor, std::move(check));

  NameSet moved;
  const auto touches_moved = [&](std::size_t position) {
    const auto is_moved = [&](const std::string& name) { return moved.contains(name); };
    return std::ranges::any_of(truth_->node(position).reads(), is_moved) ||
           std::ranges::any_of(truth_->node(position).outputs, is_moved);
  };
  std::vector<Check> checks;
  for (const std::string& tensor : tensors) {
    if (!recording_.contains(tensor)) continue;
    const bool is_known = known.contains(tensor) && std::ranges::none_of(known.at(tensor).nodes, touches_moved);
    Check check = is_known ? std::move(known.at(tensor)) : judge(tensor, {}, Care::quick);
    const bool may_move = rules_.is_dump && check.outcome == Outcome::wrong;
    if (const std::optional<std::string> end = may_move ? move_to_fused_end(tensor) : std::nullopt) {
      moved.insert({tensor, *end});
    } else {
      checks.push_back(std::move(check));
    }
  }
  settle_all(nullptr, checks, habits_);
  for (Partition& other : others_) settle_all(&other, checks, other.habits);
  return checks;
}

void Replayer::settle_all(const Partition* partition, std::vector<Check>& checks, Habits& habits) {
  std::vector<Check*> places;
  std::vector<Check> own;
  for (Check& check : checks) {
    if (partition_of(check.nodes) != partition) continue;
    places.push_back(&check);
    own.push_back(check);
    if (check.tile) habits.techniques.tiles.insert(*check.tile);
  }
  fit_habits(*this, own, habits);
  Names tensors(own.size());
  std::ranges::transform(own, tensors.begin(), &Check::tensor);
  for_each_step(tensors, "replaying operators with the device's habits",
                [&](std::size_t i) { own[i] = settle(own[i], habits); });
  habits.techniques.refused = lone_approximations(*truth_, own);
  for (std::size_t i = 0; i < own.size(); ++i) {
    const bool is_refused = habits.techniques.refused.contains(own[i].tensor);
    *places[i] = is_refused ? judge(own[i].tensor, habits, Care::full) : std::move(own[i]);
  }
}

std::function<Tensor(const Tensor&)> Replayer::injector(const std::string& tensor, Spill& spill) {
  return [this, tensor, &spill](const Tensor& computed) {
    if (!replayed_.contains(tensor)) {
      // An input has no operator: its error is all that sets it apart from the true one.
      const bool is_input = !truth_->edges.producer(tensor);
      const Tensor start = is_input ? load(truth_->tensors, tensor) : evaluate(*truth_, scenario(tensor)).tensor;
      replayed_[tensor] = spill.keep(tensor, is_float(start.dtype()) ? converted(start, DType::f64) : start);
    }
    return with_error(computed, load(replayed_, tensor), recorded(tensor));
  };
}

}  // namespace whydiff
