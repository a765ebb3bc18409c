#include "kernel/trajectories.h"

#include <algorithm>
#include <numeric>

#include "align/pairing.h"
#include "core/error.h"
#include "formats/open.h"
#include "kernel/frames.h"
#include "kernel/growth.h"
#include "kernel/items.h"
#include "kernel/thresholds.h"

namespace whydiff {
namespace kernel {
namespace {

/// A start, and enough after it to see how it grows.
constexpr std::int64_t kFewestFrames = 3;

constexpr const char* kWeakerEvidence =
    "This is weaker evidence than `whydiff kernel` gives: no step was rerun from a shared state, so a small defect can "
    "pass for rounding, any defect is invisible once the runs have parted, and a harmless branch can look like a jump.";

/// One side's tensor as [items, frames, values].
struct Trajectory {
  Tensor values;

  Trajectory(const Tensor& tensor, std::int64_t axis) {
    std::vector<std::int64_t> order(tensor.shape().size());
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + axis);
    const std::int64_t items = order.empty() ? 1 : tensor.shape()[order[0]];
    order.insert(order.begin() + (order.empty() ? 0 : 1), axis);
    const std::int64_t frames = tensor.shape()[axis];
    values = transposed(tensor, order).reshaped({items, frames, tensor.size() / items / frames});
  }

  std::size_t items() const { return values.shape()[0]; }
  std::size_t frames() const { return values.shape()[1]; }
  std::size_t width() const { return values.shape()[2]; }
  Row item(std::size_t index, std::size_t frame_count) const {
    Row row;
    append_values(values, index * frames() * width(), frame_count * width(), row);
    return row;
  }
};

/// The type that it was computed in: floats are often saved as doubles.
DType precision_of(const Tensor& tensor) {
  const bool holds_floats =
      tensor.dtype() == DType::f64 && std::ranges::all_of(tensor.values<double>(), [](double value) {
        return distance(value, round_to(DType::f32, value)) == 0;
      });
  return holds_floats ? DType::f32 : tensor.dtype();
}

double largest_finite(const Row& values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

History history_of(const Row& reference, const Row& target, std::size_t width, double size) {
  const std::size_t frames = reference.size() / width;
  History history{Row(frames), Row(frames)};
  double range = 0;
  for (std::size_t e = 0; e < width; ++e) {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (std::size_t t = 0, at = e; t < frames; ++t, at += width) {
      history.separation[t] = std::max(history.separation[t], distance(reference[at], target[at]) / size);
      if (!std::isfinite(reference[at])) continue;
      if (t > 0) history.movement[t] = std::max(history.movement[t], distance(reference[at], reference[at - width]));
      low = std::min(low, reference[at]);
      high = std::max(high, reference[at]);
    }
    range = std::max(range, high - low);
  }
  for (double& move : history.movement) move = range > 0 ? move / range : 0;
  return history;
}

/// One pair of tensors, item by item.
class Comparison {
 public:
  Comparison(std::string name, const Tensor& reference, const Tensor& target, std::int64_t axis, const Options& options)
      : name_(std::move(name)),
        reference_(reference, axis),
        target_(target, axis),
        frames_(std::min(reference_.frames(), target_.frames())),
        atol_(options.requirement.atol) {
    for (const DType type : {precision_of(reference), options.precision.value_or(precision_of(target))}) {
      roundoff_ = std::max(roundoff_, format_of(is_float(type) ? type : DType::f64).unit_roundoff);
    }
    for (std::size_t item = 0; item < reference_.items(); ++item)
      sizes_.push_back(largest_finite(reference_.item(item, frames_)));
    // An item near zero takes its errors from larger ones.
    const double typical = std::max(median(sizes_), format_of(DType::f32).smallest_normal / roundoff_);
    for (double& size : sizes_) size = std::max(size, typical);
    for (std::size_t item = 0; item < sizes_.size(); ++item) rows_.push_back(judge(item));
  }

  std::size_t frames() const { return frames_; }
  const std::vector<KernelItem>& rows() const { return rows_; }

  void add_findings(std::vector<Finding>& findings) const {
    for (const Cause cause : {Cause::divergence, Cause::unmeasured, Cause::chaotic}) {
      Finding finding{cause};
      finding.tensor = name_;
      std::vector<std::int64_t> steps;
      for (const KernelItem& row : rows_) {
        if (row.verdict != cause) continue;
        finding.items.push_back(row.item);
        steps.push_back(row.jump_step.value_or(row.parting_step.value_or(0)));
      }
      if (steps.empty()) continue;
      if (cause == Cause::divergence) {
        describe_jump(steps, finding);
      } else if (cause == Cause::unmeasured) {
        finding.summary = "Both sides hold only NaN and Inf, so there is nothing to judge.";
        finding.advice = "Check the start of the simulation.";
      } else {
        finding.summary = fmt::format(
            "The difference starts at rounding size and grows steadily, as chaos makes it: the runs part at {}.",
            steps_text(steps));
        finding.evidence.push_back({"parting_step", std::ranges::min(steps)});
        finding.advice = "Compare statistics or short stretches, not final states.";
      }
      findings.push_back(finding);
    }
  }

  SeparationCurve curve(std::size_t item) const {
    SeparationCurve curve{static_cast<std::int64_t>(item), name_, std::vector<std::int64_t>(frames_),
                          history(item).separation};
    std::iota(curve.steps.begin(), curve.steps.end(), 0);
    decimate(curve);
    return curve;
  }

 private:
  History history(std::size_t item) const {
    History result =
        history_of(reference_.item(item, frames_), target_.item(item, frames_), reference_.width(), sizes_[item]);
    result.resolution = std::max(roundoff_, atol_ / sizes_[item]);
    return result;
  }

  KernelItem judge(std::size_t item) const {
    const History own = history(item);
    const GrowthShape shape = shape_of_growth(own);
    const bool is_void =
        std::ranges::none_of(reference_.item(item, frames_), [](double value) { return std::isfinite(value); });
    KernelItem row{static_cast<std::int64_t>(item),
                   name_,
                   shape.jump             ? Cause::divergence
                   : is_void              ? Cause::unmeasured
                   : shape.is_exponential ? Cause::chaotic
                                          : Cause::consistent,
                   std::ranges::max(own.separation),
                   own.separation.back(),
                   shape.first_difference,
                   shape.parting};
    row.growth = shape.jump ? "jump" : row.largest_separation > kRoundingSize * own.resolution ? "steady" : "none";
    row.jump_step = shape.jump;
    return row;
  }

  void describe_jump(const std::vector<std::int64_t>& steps, Finding& finding) const {
    const auto earliest = std::ranges::min_element(steps);
    const std::int64_t item = finding.items[earliest - steps.begin()];
    const History own = history(item);
    const double before = *earliest == 0 ? 0 : own.separation[*earliest - 1];
    finding.summary = fmt::format(
        "The difference jumps at {}, by more than rounding and its growth until then explain.", steps_text(steps));
    finding.details.push_back(
        fmt::format("In item {} it goes from {:.1e} to {:.1e} of the item's size at step {}; one rounding is {:.0e}.",
                    item, before, own.separation[*earliest], with_commas(*earliest), own.resolution));
    if (*earliest == 0)
      finding.details.emplace_back("That is the first frame: check that both runs had the same start.");
    if (shape_of_growth(own).is_coarse) {
      finding.details.emplace_back(
          "The frames are far apart. If they skip steps, chaos can do this in between: save every step.");
    }
    finding.evidence.push_back({"step", *earliest});
    finding.advice =
        "Run that step on both sides from one saved state. If the values went through text, give their precision with "
        "--atol.";
  }

  std::string name_;
  Trajectory reference_;
  Trajectory target_;
  std::size_t frames_;
  double atol_;
  double roundoff_ = 0;
  Row sizes_;
  std::vector<KernelItem> rows_;
};

/// Why two tensors are no pair of trajectories, or "".
std::string obstacle_of(Shape reference, Shape target, int time_axis) {
  const auto rank = std::ssize(reference);
  const std::string shapes = fmt::format("the shapes are {} and {}", shape_text(reference), shape_text(target));
  if (time_axis >= rank || time_axis < -rank) return fmt::format("{}, which have no axis {}", shapes, time_axis);
  const std::int64_t axis = (time_axis + rank) % rank;
  if (std::ssize(target) != rank) return shapes + ", which differ in more than the length of time";
  if (element_count(reference) == 0 || std::min(reference[axis], target[axis]) < kFewestFrames) {
    return fmt::format("{}, but a trajectory needs at least {} frames", shapes, kFewestFrames);
  }
  target[axis] = reference[axis];
  return reference == target ? "" : shapes + ", which differ in more than the length of time";
}

Finding uncompared_finding(const Names& obstacles) {
  Finding finding{Cause::unmeasured};
  finding.summary = "Some tensors could not be compared as trajectories.";
  finding.details = obstacles;
  finding.advice = "Name the trajectories with --output-nodes.";
  return finding;
}

Finding consistent_finding(const std::vector<KernelItem>& rows, bool has_one_tensor) {
  const double largest = std::ranges::max(rows, {}, &KernelItem::largest_separation).largest_separation;
  Finding finding{Cause::consistent};
  for (std::size_t i = 0; i < rows.size() && has_one_tensor; ++i) finding.items.push_back(rows[i].item);
  finding.summary =
      largest == 0
          ? "The trajectories are equal."
          : fmt::format("The difference starts at rounding size, never jumps, and reaches {:.2g} of an item's size.",
                        largest);
  finding.evidence.push_back({"largest_separation", largest});
  finding.advice = "If the application still differs, look at what it does with the trajectory.";
  return finding;
}

std::shared_ptr<KernelResults> results_of(const std::vector<Comparison>& comparisons,
                                          const std::vector<KernelItem>& rows) {
  auto results = std::make_shared<KernelResults>();
  results->item_count = std::ssize(rows);
  results->parting_separation = kParted;
  for (const std::size_t i : notable_items(rows, kMostItems)) results->items.push_back(rows[i]);
  const std::vector<std::size_t> plotted = notable_items(rows, kMostCurves);
  std::size_t first = 0;
  for (const Comparison& comparison : comparisons) {
    results->steps = std::max<std::int64_t>(results->steps, comparison.frames());
    for (const std::size_t i : plotted) {
      if (i >= first && i < first + comparison.rows().size()) results->curves.push_back(comparison.curve(i - first));
    }
    first += comparison.rows().size();
  }
  return results;
}

std::vector<TensorPair> chosen_pairs(const Pairing& pairing, const Names& typed) {
  if (typed.empty()) return pairing.pairs;
  std::vector<TensorPair> chosen;
  for (const std::string& name : typed) {
    const auto pair = std::ranges::find_if(pairing.pairs, [&](const TensorPair& one) { return is_called(one, name); });
    if (pair == pairing.pairs.end())
      throw Error("--output-nodes names \"{}\", which is not a tensor of both sides.", name);
    chosen.push_back(*pair);
  }
  return chosen;
}

}  // namespace
}  // namespace kernel

Report compare_trajectories(const CompareRequest& request, int time_axis, const Options& options) {
  using namespace kernel;
  const Pairing pairing = pair_tensors(open_tensors(request.reference), open_tensors(request.target));
  Report report{"compare", "", {request.reference}, {request.target}};
  report.unpaired_reference = pairing.unpaired_reference;
  report.unpaired_target = pairing.unpaired_target;
  std::vector<Comparison> comparisons;
  Names obstacles;
  bool lacks_something = false;
  for (const TensorPair& pair : chosen_pairs(pairing, options.output_nodes)) {
    const Tensor reference = pair.reference.open()->load();
    const Tensor target = pair.target.open()->load();
    if (const std::string obstacle = obstacle_of(reference.shape(), target.shape(), time_axis); !obstacle.empty()) {
      obstacles.push_back(fmt::format("For {}, {}.", pair.name, obstacle));
      lacks_something = lacks_something || !identical(reference, target);
      continue;
    }
    const std::int64_t axis = time_axis < 0 ? time_axis + std::ssize(reference.shape()) : time_axis;
    comparisons.emplace_back(pairing.pairs.size() > 1 ? pair.name : "", reference, target, axis, options);
    if (reference.shape() != target.shape()) {
      report.notes.push_back(fmt::format("The sides of {} differ in length, so only its first {} were compared.",
                                         pair.name, counted(comparisons.back().frames(), "frame")));
    }
  }
  if (comparisons.empty()) {
    throw Error("--time-axis {} finds no trajectory in both {} and {}. {}", time_axis, request.reference,
                request.target, obstacles.empty() ? "No tensor has the same name in both." : obstacles[0]);
  }

  std::vector<KernelItem> rows;
  for (const Comparison& comparison : comparisons) {
    comparison.add_findings(report.findings);
    rows.insert(rows.end(), comparison.rows().begin(), comparison.rows().end());
  }
  if (lacks_something) report.findings.push_back(uncompared_finding(obstacles));
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) {
    const bool jumps = finding.cause == Cause::divergence;
    return std::tuple(!jumps, finding.cause == Cause::chaotic,
                      jumps ? std::get<std::int64_t>(finding.evidence[0].value) : 0);
  });
  if (report.findings.empty()) report.findings.push_back(consistent_finding(rows, comparisons.size() == 1));
  report.kernel = results_of(comparisons, rows);
  report.notes.emplace_back(kWeakerEvidence);
  const Cause cause = report.findings[0].cause;
  report.headline = fmt::format("{} against {}: {}", request.target, request.reference,
                                cause == Cause::divergence   ? "the difference jumps"
                                : cause == Cause::chaotic    ? "the difference grows as chaos would"
                                : cause == Cause::consistent ? "no sign of more than rounding"
                                                             : "not settled");
  return report;
}

}  // namespace whydiff
