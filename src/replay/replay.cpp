#include "replay/replay.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/progress.h"
#include "metrics/alike.h"
#include "metrics/metrics.h"
#include "replay/allowances.h"
#include "replay/precision.h"

namespace whydiff {
namespace {

using Outcome = Check::Outcome;

/// Conv, BatchNormalization, Add and an activation make the longest common fusion.
constexpr int kLongestFusedTail = 3;
/// A smaller tensor may fit a narrow type by chance.
constexpr std::int64_t kLeastTellingSize = 16;

/// The values that are -Inf because the true ones are too far below zero for f16.
std::int64_t count_masked(const Tensor& truth, const Tensor& got) {
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double due = truth.at(i);
    count += got.at(i) == -HUGE_VAL && std::isfinite(due) && due < -format_of(DType::f16).largest ? 1 : 0;
  }
  return count;
}

/// The values that are truly infinite, and that the device holds as the largest that it can.
std::int64_t count_saturated(const Tensor& truth, const Tensor& got, double largest) {
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    count += std::isinf(truth.at(i)) && got.at(i) == std::copysign(largest, truth.at(i)) ? 1 : 0;
  }
  return count;
}

/// The value that exact computed, moved by the error that the device made.
Tensor with_error(const Tensor& computed, const Tensor& replayed, const Tensor& got) {
  if (computed.size() != got.size() || replayed.size() != got.size()) return computed;
  if (!is_float(computed.dtype())) {
    const Tensor narrow = converted(got, computed.dtype());
    const std::size_t width = size_of(computed.dtype());
    Tensor result = Tensor::uninitialized(computed.dtype(), computed.shape());
    for (std::size_t at = 0; at < result.byte_size(); at += width) {
      const bool erred = !std::equal(narrow.data() + at, narrow.data() + at + width, replayed.data() + at);
      std::copy_n((erred ? narrow : computed).data() + at, width, result.writable_data() + at);
    }
    return result;
  }
  Tensor result = rounded_to(computed, DType::f64);
  const Tensor wide_got = converted(got, DType::f64);
  const std::span<double> values = result.writable<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double due = replayed.values<double>()[i];
    const double made = wide_got.values<double>()[i];
    if (due == made || (std::isnan(due) && std::isnan(made))) continue;
    values[i] = std::isfinite(due) && std::isfinite(made) ? (values[i] - due) + made : made;
  }
  return result;
}

}  // namespace

Replayer::Replayer(Truth& truth, Recording recording, Rules rules)
    : truth_(&truth), recording_(std::move(recording)), rules_(rules) {}

Scenario Replayer::scenario(const std::string& tensor) const {
  const auto is_leaf = [&](const std::string& name) { return name != tensor && recording_.contains(name); };
  Scenario scenario{tensor, truth_->edges.nodes_behind({tensor}, is_leaf), truth_->lookup_in(recording_), arithmetic()};
  scenario.arithmetic.requantizes = truth_->node_names(scenario.nodes).size() > 1;
  // A runtime may skip a Cast to a narrow type and back, so what follows one is only as precise as that type.
  for (const std::size_t position : scenario.nodes) {
    for (const std::string& name : truth_->node(position).inputs) {
      const auto facts = truth_->facts.find(name);
      if (facts == truth_->facts.end() || !is_float(facts->second.type) || truth_->edges.is_constant(name)) continue;
      scenario.arithmetic.least_precise = coarser(scenario.arithmetic.least_precise, facts->second.type);
    }
  }
  return scenario;
}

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
    const Tensor truth = load(truth_->tensors, name);
    const Tensor got = recorded(name);
    const std::optional<Metrics> metrics = measure_alike(truth, got);
    if (!metrics) return false;
    const double peak = std::max(std::abs(metrics->target.min), std::abs(metrics->target.max));
    const bool may_saturate = metrics->reference.inf_count > 0 && peak >= format_of(DType::f16).largest;
    const std::int64_t saturated = may_saturate ? count_saturated(truth, got, peak) : 0;
    const double true_peak = saturated > 0 ? peak : std::max(truth_->facts.at(name).peak, 1.0);
    const bool may_be_mask = !masks_count && metrics->non_finite_mismatches > 0;
    const std::int64_t masked = may_be_mask ? count_masked(truth, got) : 0;
    return metrics->non_finite_mismatches > masked + saturated ||
           (is_float(metrics->reference.dtype) && peak > thresholds::kGarbageRatio * true_peak);
  });
}

std::string Replayer::why_open(const Expectation& expectation) const {
  for (const std::size_t position : expectation.scenario().nodes) {
    const auto loan = truth_->interpreter.borrowed().find(position);
    if (loan != truth_->interpreter.borrowed().end() && loan->second.declined) {
      return "it differs from ONNX Runtime, but exact does not settle which is right: " + loan->second.reason;
    }
  }
  return expectation.passes_undefined() ? "it reads a Cast that ONNX leaves undefined" : "";
}

void Replayer::judge(Check& check) {
  const Tensor got = recorded(check.tensor);
  Scenario plain = scenario(check.tensor);
  const bool may_be_narrower =
      !rules_.precision_given && size_of(rules_.precision) > 2 && got.size() >= kLeastTellingSize;
  if (may_be_narrower && truth_->tensors.contains(check.tensor)) {
    // A device may keep only some layers in a narrow type.
    const std::optional<Metrics> metrics = measure_alike(load(truth_->tensors, check.tensor), got);
    const auto apparent = metrics ? apparent_precision(metrics->target, metrics->reference) : std::nullopt;
    if (apparent) plain.arithmetic.precision = coarser(rules_.precision, *apparent);
  }
  Expectation expectation(*truth_, plain);
  const Assessment assessment = assess(expectation, got);
  check.score = assessment.score;
  check.terms = expectation.terms();
  check.outcome = Outcome::healthy;
  for (const auto& [mark, cause] :
       {std::pair(Mark::overflowed, Cause::overflow), {Mark::underflowed, Cause::underflow}}) {
    if (assessment.count(mark) > 0) check.events.push_back({cause, check.tensor, expectation.storage()});
  }
  if (!rules_.is_dump && !assessment.acceptable() && has_misshapen_input(check.nodes)) {
    check.outcome = Outcome::unchecked;
    check.reason = "its input has gained or lost an axis";
    return;
  }
  if (!rules_.is_dump && assessment.acceptable() && got.shape() != expectation.value().shape()) {
    if (!has_misshapen_input(check.nodes)) check.outcome = Outcome::wrong;
    return;
  }
  const Metrics own = measure(expectation.value(), expectation.value());
  const bool shows_nothing = own.count > 0 && own.finite_count == 0;
  if (assessment.acceptable() && !shows_nothing) return;

  // A mask that became -Inf still works, so finite errors beside it are the operator's own.
  const bool has_finite_errors = assessment.same_shape && assessment.score > thresholds::kWrongScore;
  if (has_poisoned_input(check.nodes, !has_finite_errors)) {
    check.outcome = Outcome::unchecked;
    check.reason = "an input already holds NaN, Inf or garbage";
  } else if (!assessment.same_shape && expectation.unstable()) {
    check.outcome = Outcome::unchecked;
    check.reason = "rounding can change the shape of its output";
  } else if (!assessment.acceptable() && !find_allowance(*this, expectation, assessment, check)) {
    check.reason = why_open(expectation);
    if (!check.reason.empty()) {
      check.outcome = Outcome::unchecked;
      return;
    }
    const bool reads_nan = std::ranges::any_of(leaves_of(check.nodes), [&](const std::string& name) {
      const Tensor leaf = recorded(name);
      return measure(leaf, leaf).target.nan_count > 0;
    });
    const bool only_lost_nan = assessment.score <= thresholds::kWrongScore && assessment.count(Mark::non_finite) == 0;
    check.outcome = assessment.same_shape && (reads_nan || only_lost_nan) ? Outcome::doubtful : Outcome::wrong;
  }
}

Check Replayer::check(const std::string& tensor) {
  Check check{tensor, scenario(tensor).nodes};
  for (const std::size_t position : check.nodes) {
    if (std::ranges::binary_search(truth_->random_nodes, position)) check.reason = "it draws random numbers";
    for (const std::string& name : truth_->node(position).reads()) {
      const bool is_input = !truth_->edges.producer(name) && !truth_->edges.is_constant(name);
      if (is_input && !recording_.contains(name)) check.reason = fmt::format("the input \"{}\" is not at hand", name);
    }
  }
  if (!check.reason.empty()) return check;
  try {
    judge(check);
  } catch (const std::runtime_error& failure) {
    check.outcome = Outcome::unchecked;
    check.reason = failure.what();
  }
  return check;
}

bool Replayer::move_to_fused_end(const std::string& tensor) {
  const TensorEntry entry = recording_.at(tensor);
  const Tensor got = recorded(tensor);
  std::string end = tensor;
  for (int step = 0; step < kLongestFusedTail; ++step) {
    const NodeList& readers = truth_->edges.consumers(end);
    if (readers.empty() || truth_->edges.is_output(end)) break;
    // x * sigmoid(x) reads x twice, and the last reader ends the group.
    end = truth_->node(readers.back()).outputs[0];
    if (recording_.contains(end) && !identical(recorded(end), got)) break;
    recording_.erase(tensor);
    const bool is_new = recording_.emplace(end, entry).second;
    if (check(end).outcome == Outcome::healthy) return true;
    if (is_new) recording_.erase(end);
    recording_[tensor] = entry;
  }
  return false;
}

std::vector<Check> Replayer::check_all() {
  const Names tensors = computed_tensors(truth_->model.graph);
  std::vector<Check> checks;
  std::int64_t done = 0;
  for (const std::string& tensor : tensors) {
    report_progress("replaying operators", ++done, tensors.size());
    if (!recording_.contains(tensor)) continue;
    Check result = check(tensor);
    if (rules_.is_dump && result.outcome == Outcome::wrong && move_to_fused_end(tensor)) continue;
    checks.push_back(std::move(result));
  }
  // A device that accumulates in f16 does so in every such operator.
  for (Check& suspect : checks) {
    const auto is_tight_peer = [&](const Check& peer) {
      return peer.outcome == Outcome::healthy && !peer.accumulates_narrow && peer.terms >= suspect.terms / 2 &&
             peer.score < suspect.score / thresholds::kWrongScore && peer.reason.empty() &&
             truth_->node(peer.nodes.back()).op_type == truth_->node(suspect.nodes.back()).op_type;
    };
    if (suspect.accumulates_narrow && std::ranges::any_of(checks, is_tight_peer)) suspect.outcome = Outcome::wrong;
  }
  return checks;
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
