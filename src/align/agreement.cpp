#include "align/agreement.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "align/thresholds.h"

namespace whydiff::align {
namespace {

/// Reading this much takes as long as a few samples do, a call for each place.
constexpr std::int64_t kMaxLoadedBytes = 2 << 20;
constexpr std::int64_t kScanBlock = 1 << 14;

bool same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

double median(Values values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// In a mask or a one-hot tensor, only the few places that differ from the rest tell layouts apart.
void add_exceptions(const TensorReader& tensor, double usual, std::vector<std::int64_t>& positions, Values& values) {
  Values stored(kScanBlock);
  Values wide(kScanBlock);
  const std::int64_t count = element_count(tensor.shape());
  for (std::int64_t first = 0; first < count && std::ssize(positions) < 2 * kSampledPlaces; first += kScanBlock) {
    const std::int64_t length = std::min(kScanBlock, count - first);
    convert_elements(tensor.dtype(), tensor.read(first, length, reinterpret_cast<std::byte*>(stored.data())),
                     DType::f64, reinterpret_cast<std::byte*>(wide.data()), length);
    for (std::int64_t i = 0; i < length && std::ssize(positions) < 2 * kSampledPlaces; ++i) {
      if (same(wide[i], usual)) continue;
      positions.push_back(first + i);
      values.push_back(wide[i]);
    }
  }
}

}  // namespace

Guide::Guide(const formats::Reader& tensor) {
  const formats::Reader reader = for_sampling(tensor);
  const std::int64_t count = element_count(reader->shape());
  // Evenly spaced places could all fall in one column.
  std::mt19937_64 random(count);
  for (std::int64_t i = 0; i < std::min(count, kSampledPlaces); ++i) {
    positions_.push_back(count <= kSampledPlaces ? i : static_cast<std::int64_t>(random() % count));
    values_.push_back(value_at(*reader, positions_.back()));
  }
  const double usual = median(values_);
  if (count > kSampledPlaces && 10 * std::ranges::count(values_, usual) > 9 * kSampledPlaces) {
    add_exceptions(*reader, usual, positions_, values_);
  }
  Values sizes;
  for (const double value : values_) {
    if (value != 0 && std::isfinite(value)) sizes.push_back(std::abs(value));
  }
  magnitude_ = median(sizes);
}

Values Guide::sample(const TensorReader& buffer, const formats::Arrangement& arrangement) const {
  Values values;
  values.reserve(positions_.size());
  for (const std::int64_t at : positions_) values.push_back(value_at(buffer, arrangement.position_in_buffer(at)));
  return values;
}

bool Guide::is_near(std::size_t place, double value) const {
  const double due = values_[place];
  return same(value, due) ||
         (std::isfinite(due) && std::abs(value - due) <= kNearRelative * std::abs(due) + kNearAbsolute * magnitude_);
}

bool Guide::is_near(const Values& values) const {
  // Zeros are zeros in every type, and half of a ReLU's output in every layout.
  std::int64_t telling = 0;
  std::int64_t near = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == 0 && values_[i] == 0) continue;
    ++telling;
    near += is_near(i, values[i]);
  }
  return near >= kNearShare * telling;
}

bool Guide::bears_out(const Values& values) const {
  return is_near(values) || association(values) > chance_association();
}

bool Guide::prefers(const Values& a, const Values& b) const {
  std::int64_t differing = 0;
  std::int64_t wins = 0;
  std::int64_t losses = 0;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (same(a[i], b[i])) continue;
    ++differing;
    const auto is_closer = [&](double one, double other) {
      return is_near(i, one) && !same(other, values_[i]) &&
             !(std::abs(other - values_[i]) <= 2 * std::abs(one - values_[i]));
    };
    wins += is_closer(a[i], b[i]);
    losses += is_closer(b[i], a[i]);
  }
  const auto is_decisive = [&](std::int64_t more, std::int64_t fewer) {
    return more > kWinRatio * fewer && more >= kNearShare * differing;
  };
  if (differing == 0 || is_decisive(losses, wins)) return false;
  return is_decisive(wins, losses) || association(a) - association(b) > chance_association();
}

bool Guide::has_fractions() const {
  return std::ranges::any_of(values_, [](double value) { return std::isfinite(value) && value != std::round(value); });
}

double Guide::association(const Values& values) const {
  const double our_middle = median(values_);
  const double their_middle = median(values);
  const auto count = static_cast<double>(values.size());
  double ours = 0;
  double theirs = 0;
  double both = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    ours += values_[i] > our_middle;
    theirs += values[i] > their_middle;
    both += values_[i] > our_middle && values[i] > their_middle;
  }
  const double spread = ours * (count - ours) * theirs * (count - theirs);
  return spread > 0 ? (count * both - ours * theirs) / std::sqrt(spread) : 0;
}

double Guide::chance_association() const { return kAssociationSigmas / std::sqrt(values_.size()); }

formats::Reader for_sampling(const formats::Reader& reader) {
  const bool is_small = element_count(reader->shape()) * size_of(reader->dtype()) <= kMaxLoadedBytes;
  return is_small ? reader_of(reader->load()) : reader;
}

double value_at(const TensorReader& reader, std::int64_t position) {
  double stored = 0;
  double value = 0;
  convert_elements(reader.dtype(), reader.read(position, 1, reinterpret_cast<std::byte*>(&stored)), DType::f64,
                   reinterpret_cast<std::byte*>(&value), 1);
  return value;
}

}  // namespace whydiff::align
