#include "align/likeness.h"

#include <algorithm>
#include <random>

#include "align/agreement.h"

namespace whydiff::align {
namespace {

/// Enough to rank hundreds of tensors, of which the best are then read whole.
constexpr std::int64_t kGlimpsedPlaces = 64;
constexpr std::int64_t kBlock = 1 << 14;
/// The smallest usual mask is -10,000. Layers that share one would all look alike.
constexpr double kMaskSize = 9000;

class Sums {
 public:
  void add(double value, double known) {
    if (!std::isfinite(value) || !std::isfinite(known) || (value < -kMaskSize && known < -kMaskSize)) return;
    count_ += 1;
    values_ += value;
    known_ += known;
    value_squares_ += value * value;
    known_squares_ += known * known;
    products_ += value * known;
    error_squares_ += (value - known) * (value - known);
  }

  Likeness result() const {
    if (!(known_squares_ > 0) || !std::isfinite(known_squares_ + value_squares_ + error_squares_)) return {};
    Likeness likeness{std::sqrt(error_squares_ / known_squares_), 1, products_ / known_squares_};
    const double spreads = (value_squares_ - values_ * values_ / count_) * (known_squares_ - known_ * known_ / count_);
    const double cosine = spreads > 0 ? (products_ - values_ * known_ / count_) / std::sqrt(spreads) : 0;
    if (cosine > 0) likeness.angle = std::sqrt(std::max(1 - cosine * cosine, 0.0));
    return likeness;
  }

 private:
  double count_ = 0;
  double values_ = 0;
  double known_ = 0;
  double value_squares_ = 0;
  double known_squares_ = 0;
  double products_ = 0;
  double error_squares_ = 0;
};

std::vector<double> block_of(const TensorReader& reader, std::int64_t first, std::int64_t count) {
  std::vector<double> stored(count);
  std::vector<double> wide(count);
  convert_elements(reader.dtype(), reader.read(first, count, reinterpret_cast<std::byte*>(stored.data())), DType::f64,
                   reinterpret_cast<std::byte*>(wide.data()), count);
  return wide;
}

}  // namespace

Likeness likeness_of(const std::vector<double>& values, const std::vector<double>& known) {
  Sums sums;
  for (std::size_t i = 0; i < values.size(); ++i) sums.add(values[i], known[i]);
  return sums.result();
}

Likeness likeness_of(const TensorReader& values, const TensorReader& known) {
  Sums sums;
  const std::int64_t count = element_count(known.shape());
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const std::int64_t length = std::min(kBlock, count - first);
    const std::vector<double> ours = block_of(values, first, length);
    const std::vector<double> theirs = block_of(known, first, length);
    for (std::int64_t i = 0; i < length; ++i) sums.add(ours[i], theirs[i]);
  }
  return sums.result();
}

std::vector<double> glimpse(const TensorReader& buffer, const formats::Arrangement& arrangement) {
  const std::int64_t count = element_count(arrangement.wanted);
  std::mt19937_64 random(count);
  std::vector<double> values;
  for (std::int64_t i = 0; i < std::min(count, kGlimpsedPlaces); ++i) {
    const std::int64_t place = count <= kGlimpsedPlaces ? i : static_cast<std::int64_t>(random() % count);
    values.push_back(value_at(buffer, arrangement.position_in_buffer(place)));
  }
  return values;
}

}  // namespace whydiff::align
