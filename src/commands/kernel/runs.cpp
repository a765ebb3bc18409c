#include "commands/kernel/runs.h"

#include <algorithm>
#include <set>

#include "commands/kernel/items.h"
#include "commands/kernel/thresholds.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

constexpr std::int64_t kFewestRecordedSteps = 8;
/// Differences among denormals are no separation.
constexpr double kLeastScale = 1e-30;
constexpr std::size_t kAuditBatch = 256;

/// Errors, each with its frame.
using Ranking = std::vector<std::pair<double, std::size_t>>;

/// How far each element's worst error stands out among its own, which an item's larger elements cannot hide.
class Prominence {
 public:
  explicit Prominence(std::size_t size) : worst_(size), sums_(size), sizes_(size) {}

  void add(std::size_t frame, const Row& expected, const Row& got) {
    for (std::size_t e = 0; e < worst_.size(); ++e) {
      const double error = distance(expected[e], got[e]);
      if (!std::isfinite(error) || !std::isfinite(expected[e])) continue;
      sums_[e] += std::min(error, worst_[e].first);
      sizes_[e] += std::abs(expected[e]);
      if (error > worst_[e].first) worst_[e] = {error, frame};
    }
    ++frames_;
  }

  /// Of those that do stand out.
  Ranking ranking(double roundoff) const {
    Ranking found;
    for (std::size_t e = 0; e < worst_.size(); ++e) {
      const double usual = std::max((sums_[e] + roundoff * sizes_[e]) / frames_, kLeastScale);
      if (worst_[e].first > kProminence * usual) found.emplace_back(worst_[e].first / usual, worst_[e].second);
    }
    return found;
  }

 private:
  Ranking worst_;
  /// Of all errors but the worst.
  Row sums_;
  Row sizes_;
  double frames_ = 0;
};

}  // namespace

std::vector<std::int64_t> steps_to_record(std::int64_t steps, const Layout& layout) {
  const auto most = std::clamp<std::int64_t>(kValueBudget / layout.size, kFewestRecordedSteps, kMostRecordedSteps);
  std::set<std::int64_t> chosen{1, steps};
  const std::int64_t pairs = steps <= most ? steps : most / 2;
  for (std::int64_t pair = 1; pair <= pairs; ++pair) {
    chosen.insert({std::max<std::int64_t>(1, pair * steps / pairs - 1), pair * steps / pairs});
  }
  return {chosen.begin(), chosen.end()};
}

std::vector<std::int64_t> thinned(const std::vector<std::int64_t>& steps, std::size_t count) {
  std::vector<std::int64_t> kept;
  const std::size_t stride = (steps.size() + count - 1) / count;
  for (std::size_t i = (steps.size() - 1) % stride; i < steps.size(); i += stride) kept.push_back(steps[i]);
  return kept;
}

Row scales_of(const Layout& layout, const Sample& start, const Frames& run) {
  Row scales(layout.size, kLeastScale);
  for (std::size_t frame = 0; frame <= run.size(); ++frame) {
    const Row row = frame < run.size() ? run.row(frame) : state_row(start, layout);
    for (std::size_t e = 0; e < layout.size; ++e) {
      if (std::isfinite(row[e])) scales[e] = std::max(scales[e], std::abs(row[e]));
    }
  }
  for (const Layout::Result& result : layout.results) {
    Row largest;
    const auto first = scales.begin() + result.first;
    for (auto part = first; part != first + result.count; part += result.width) {
      largest.push_back(*std::max_element(part, part + result.width));
    }
    const double typical = median(largest);
    for (std::size_t e = 0; e < result.count; ++e) first[e] = std::max(largest[e / result.width], typical);
  }
  return scales;
}

Row separations(const Layout& layout, const Row& scales, const Row& a, const Row& b) {
  Row result(layout.owners());
  layout.for_each_part([&](const Layout::Result&, std::size_t owner, std::size_t first, std::size_t end) {
    double largest = 0;
    for (std::size_t e = first; e < end; ++e) largest = std::max(largest, distance(a[e], b[e]));
    result[owner] = std::max(result[owner], largest / scales[first]);
  });
  return result;
}

std::vector<Course> courses(const Layout& layout, const Row& scales, const Frames& a, const Frames& b) {
  std::vector<Course> all(layout.owners());
  for (std::size_t frame = 0; frame < b.size(); ++frame) {
    const std::int64_t step = b.steps[frame];
    const Row from_a = a.row(std::ranges::lower_bound(a.steps, step) - a.steps.begin());
    const Row from_b = b.row(frame);
    const Row now = separations(layout, scales, from_a, from_b);
    layout.for_each_part([&](const Layout::Result&, std::size_t owner, std::size_t first, std::size_t end) {
      if (all[owner].first_difference) return;
      if (!std::equal(&from_a[first], from_a.data() + end, &from_b[first], same_bits))
        all[owner].first_difference = step;
    });
    for (std::size_t owner = 0; owner < all.size(); ++owner) {
      Course& course = all[owner];
      if (!course.parting && now[owner] >= kParted) {
        course.parting = step;
        course.is_sudden = now[owner] > kSuddenGain * course.largest;
      }
      course.largest = std::max(course.largest, course.last = now[owner]);
    }
  }
  return all;
}

std::vector<SeparationCurve> separation_curves(const Layout& layout, const Row& scales, const Frames& a,
                                               const Frames& b, const std::vector<std::size_t>& items) {
  std::vector<SeparationCurve> curves;
  curves.reserve(items.size());
  for (const std::size_t item : items) curves.push_back({static_cast<std::int64_t>(item), "", a.steps});
  for (std::size_t frame = 0; frame < a.size(); ++frame) {
    const Row now = separations(layout, scales, a.row(frame), b.row(frame));
    for (SeparationCurve& curve : curves) curve.separations.push_back(now[curve.item]);
  }
  std::ranges::for_each(curves, decimate);
  return curves;
}

std::vector<SharedState> states_of(const Layout& layout, const Sample& start, const Frames& run, std::int64_t count) {
  // Position 0 is the start, and the last frame starts no step.
  const auto positions = static_cast<double>(run.size());
  std::vector<SharedState> states;
  for (std::int64_t i = 0; i < count; ++i) {
    const double share = static_cast<double>(i) / count;
    const auto position = static_cast<std::size_t>(i % 2 == 0 ? std::pow(positions, share) - 1 : positions * share);
    states.push_back(position == 0
                         ? SharedState{start}
                         : SharedState{run.as_state(position - 1, layout, start), run.steps[position - 1] + 1});
  }
  return states;
}

Audit audit(Build& reference, const Row& scales, const Frames& target_run, std::size_t most_suspects) {
  const Layout& layout = reference.layout();
  const auto state_before = [&](std::size_t frame) {
    return frame == 0 ? reference.start() : target_run.as_state(frame - 1, layout, reference.start());
  };
  std::vector<std::size_t> frames{0};
  for (std::size_t frame = 1; frame < target_run.size(); ++frame) {
    if (target_run.steps[frame] == target_run.steps[frame - 1] + 1) frames.push_back(frame);
  }
  // For each owner, its largest error and the frame of that.
  Ranking worst(layout.owners());
  Prominence prominence(layout.size);
  for (std::size_t first = 0; first < frames.size(); first += kAuditBatch) {
    report_progress("Repeating the target's steps", first, frames.size());
    std::vector<Sample> samples;
    for (std::size_t i = first; i < std::min(first + kAuditBatch, frames.size()); ++i)
      samples.push_back(state_before(frames[i]));
    const Frames expected = reference.step(samples);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const Row right = expected.row(i);
      const Row got = target_run.row(frames[first + i]);
      const Row errors = separations(layout, scales, right, got);
      prominence.add(frames[first + i], right, got);
      for (std::size_t owner = 0; owner < worst.size(); ++owner) {
        if (errors[owner] > worst[owner].first) worst[owner] = {errors[owner], frames[first + i]};
      }
    }
  }
  Audit result{std::ssize(frames)};
  std::set<std::size_t> taken;
  const auto take = [&](Ranking ranking, std::size_t most) {
    std::ranges::sort(ranking, std::greater());
    for (const auto& [error, frame] : ranking) {
      if (error == 0 || result.suspects.size() >= most) break;
      if (taken.insert(frame).second) result.suspects.push_back({state_before(frame), target_run.steps[frame]});
    }
  };
  take(prominence.ranking(reference.format().unit_roundoff), most_suspects / 2);
  take(worst, most_suspects);
  return result;
}

}  // namespace whydiff::kernel
