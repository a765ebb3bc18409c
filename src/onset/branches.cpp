#include "onset/branches.h"

#include <algorithm>

#include "core/thresholds.h"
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

/// Of two tensors without their means, since an offset makes any two alike.
Metrics measure_centred(Tensor& a, Tensor& b, const Metrics& raw) {
  for (double& value : a.writable<double>()) value -= raw.reference.mean;
  for (double& value : b.writable<double>()) value -= raw.target.mean;
  return measure(a, b);
}

/// How much of the first tensor the second holds.
double slope_of(const Metrics& centred) {
  return centred.cosine * centred.target.deviation / centred.reference.deviation;
}

bool share_an_error(const TensorPair& earlier, const TensorPair& later) {
  Sampled first(earlier);
  Sampled second(later);
  if (first.shape != second.shape || first.error.size() < thresholds::kLeastToShareAnError) return false;
  // Copies of one tensor err alike under two faults of one kind.
  const Metrics truths = measure(first.truth, second.truth);
  if (truths.cosine > thresholds::kCopyCosine) return false;
  const Metrics raw = measure(first.error, second.error);
  const Metrics centred = measure_centred(first.error, second.error, raw);
  const bool both_vary = raw.reference.deviation > thresholds::kLeastErrorSpread * std::abs(raw.reference.mean) &&
                         raw.target.deviation > thresholds::kLeastErrorSpread * std::abs(raw.target.mean);
  if (!both_vary || !(centred.cosine > thresholds::kSharedErrorCorrelation)) return false;
  // A path that carries an error carries the true values too. Without that, these are two faults with one pattern.
  const double carried = slope_of(measure_centred(first.truth, second.truth, truths));
  return std::abs(carried) > thresholds::kLeastCarriedShare * slope_of(centred);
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
