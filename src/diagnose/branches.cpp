#include "diagnose/branches.h"

#include <algorithm>

#include "diagnose/thresholds.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// Enough to show whether two errors are one.
constexpr std::int64_t kMostSampled = 1 << 18;

Tensor sample_of(const TensorReader& reader) {
  const std::int64_t count = std::min(element_count(reader.shape()), kMostSampled);
  Tensor scratch(reader.dtype(), {count});
  Tensor values(DType::f64, {count});
  convert_elements(reader.dtype(), reader.read(0, count, scratch.writable_data()), DType::f64, values.writable_data(),
                   count);
  return values;
}

struct Sampled {
  explicit Sampled(const TensorPair& pair) : error(sample_of(*pair.target.open())) {
    const auto reader = pair.reference.open();
    shape = reader->shape();
    truth = sample_of(*reader);
    std::ranges::transform(error.values<double>(), truth.values<double>(), error.writable<double>().begin(),
                           std::minus());
  }

  Shape shape;
  Tensor truth;
  Tensor error;
};

/// An offset makes any two errors alike, so their means are left out.
bool share_an_error(const TensorPair& earlier, const TensorPair& later) {
  Sampled first(earlier);
  Sampled second(later);
  if (first.shape != second.shape || first.error.size() < thresholds::kLeastToShareAnError) return false;
  // Copies of one tensor err alike under two faults of one kind.
  if (measure(first.truth, second.truth).cosine > thresholds::kCopyCosine) return false;
  const Metrics raw = measure(first.error, second.error);
  for (double& value : first.error.writable<double>()) value -= raw.reference.mean;
  for (double& value : second.error.writable<double>()) value -= raw.target.mean;
  const Metrics centred = measure(first.error, second.error);
  const bool both_vary = raw.reference.deviation > thresholds::kLeastErrorSpread * std::abs(raw.reference.mean) &&
                         raw.target.deviation > thresholds::kLeastErrorSpread * std::abs(raw.target.mean);
  return both_vary && centred.cosine > thresholds::kSharedErrorCorrelation;
}

}  // namespace

Course::Start start_past_branches(const std::vector<TensorPair>& pairs, Course& course, std::size_t output) {
  while (true) {
    Course::Start start = course.start_of(output);
    const auto end = course.steps.begin() + start.step;
    auto after_failure = end;
    while (after_failure != course.steps.begin() && !(after_failure - 1)->fails) --after_failure;
    const bool is_passed_by =
        std::all_of(after_failure, end, [](const Course::Step& step) { return step.beside_the_data; });
    if (after_failure == course.steps.begin() || is_passed_by ||
        !share_an_error(pairs[after_failure - 1 - course.steps.begin()], pairs[start.step])) {
      return start;
    }
    std::for_each(after_failure, end, [](Course::Step& step) { step.beside_the_data = true; });
  }
}

}  // namespace whydiff
