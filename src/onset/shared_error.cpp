#include "onset/shared_error.h"

#include <algorithm>

#include "metrics/metrics.h"

namespace whydiff {
namespace {

/// Enough to show whether two errors are one.
constexpr std::int64_t kMostSampled = 1 << 18;
/// Two tensors share an error when theirs correlate by this much, which over this many values is five standard
/// deviations.
constexpr double kSharedErrorCorrelation = 0.32;
constexpr std::int64_t kLeastToShareAnError = 256;
/// The true values must pass by this share of the error's factor. It is below 1, as the other branch may oppose them.
constexpr double kLeastCarriedShare = 0.25;
/// An error that varies by less than this share of its mean is an offset, and what varies is rounding.
constexpr double kLeastErrorSpread = 0.1;
/// Two tensors this alike are one, but for a factor.
constexpr double kCopyCosine = 0.999;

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

}  // namespace

bool share_an_error(const TensorPair& earlier, const TensorPair& later) {
  Sampled first(earlier);
  Sampled second(later);
  if (first.shape != second.shape || first.error.size() < kLeastToShareAnError) return false;
  // Copies of one tensor err alike under two faults of one kind.
  const Metrics truths = measure(first.truth, second.truth);
  if (truths.cosine > kCopyCosine) return false;
  const Metrics raw = measure(first.error, second.error);
  const Metrics centred = measure_centred(first.error, second.error, raw);
  const bool both_vary = raw.reference.deviation > kLeastErrorSpread * std::abs(raw.reference.mean) &&
                         raw.target.deviation > kLeastErrorSpread * std::abs(raw.target.mean);
  if (!both_vary || !(centred.cosine > kSharedErrorCorrelation)) return false;
  // A path that carries an error carries the true values too. Without that, these are two faults with one pattern.
  const double carried = slope_of(measure_centred(first.truth, second.truth, truths));
  return std::abs(carried) > kLeastCarriedShare * slope_of(centred);
}

}  // namespace whydiff
