#include "causes/input_slips.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "causes/misreadings.h"
#include "core/wide.h"
#include "metrics/metrics.h"

namespace whydiff {
namespace {

using namespace mechanism_facts;

/// The value that a slip leaves at a place, unless it leaves padding or other memory there.
using Prediction = std::function<std::optional<double>(std::int64_t)>;

/// The relative error that storing the input in bf16 leaves, and the absolute one of f16's smallest values.
constexpr double kRelativeResidual = 0.01;
constexpr double kAbsoluteResidual = 1e-7;
/// A smooth image resembles itself when shifted, so a slip must leave under a tenth of what no slip leaves.
constexpr double kSquaresLeft = 0.01;
/// Fewer values may fit by chance.
constexpr std::int64_t kLeastValues = 8;
/// Bytes that are read as f64 fill an eighth of the input.
constexpr std::int64_t kLeastKnownShare = 8;
/// Each slip is first tried on about this many places.
constexpr std::int64_t kProbes = 512;

/// value = (pixel - mean) / deviation.
struct Normalisation {
  std::array<double, 3> mean;
  std::array<double, 3> deviation;
};
/// Plain ranges, then ImageNet's, CLIP's and Caffe's.
constexpr std::array<Normalisation, 7> kNormalisations{{
    {{0, 0, 0}, {255, 255, 255}},
    {{127.5, 127.5, 127.5}, {127.5, 127.5, 127.5}},
    {{127.5, 127.5, 127.5}, {128, 128, 128}},
    {{128, 128, 128}, {128, 128, 128}},
    {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}},
    {{122.7709, 116.7460, 104.0937}, {68.5005, 66.6322, 70.3232}},
    {{103.939, 116.779, 123.68}, {1, 1, 1}},
}};
/// Values that were stored in f16 are this close to their pixels.
constexpr double kPixelTolerance = 0.1;

bool is_close(double due, double got) {
  return due == got || (std::isnan(due) && std::isnan(got)) ||
         (std::isfinite(due) && std::abs(due - got) <= kRelativeResidual * std::abs(due) + kAbsoluteResidual);
}

/// The target's input in one order of memory, to hold predictions against.
class Target {
 public:
  Target(const Tensor& reference, const Tensor& target, std::optional<std::size_t> colours)
      : values_(converted(target, DType::f64)),
        channels_(colours ? reference.shape()[*colours] : 1),
        plane_(colours ? count_from(reference.shape(), *colours + 1) : 1),
        // Odd and no multiple of 3, so that it meets every byte and every colour.
        probe_step_(target.size() / kProbes / 6 * 6 + 1),
        plain_(unexplained([&](std::int64_t place) { return reference.at(place); }, probe_step_)) {}

  bool equals(const Prediction& predict) const { return equals(predict, probe_step_) && equals(predict, 1); }

  /// Whether it does after a scale and an offset for each channel.
  bool follows(const Prediction& predict) const {
    const double limit = std::min(kRelativeResidual * kRelativeResidual, kSquaresLeft * plain_);
    return unexplained(predict, probe_step_) < limit && unexplained(predict, 1) < limit;
  }

 private:
  bool is_enough(std::int64_t known, std::int64_t step) const {
    return known >= kLeastValues && known * kLeastKnownShare >= values_.size() / step;
  }

  bool equals(const Prediction& predict, std::int64_t step) const {
    std::int64_t known = 0;
    std::int64_t telling = 0;
    for (std::int64_t place = 0; place < values_.size(); place += step) {
      const std::optional<double> due = predict(place);
      if (!due) continue;
      if (!is_close(*due, values_.values<double>()[place])) return false;
      ++known;
      telling += std::abs(*due) > kAbsoluteResidual ? 1 : 0;
    }
    return is_enough(known, step) && (step > 1 || 2 * telling >= kLeastValues);
  }

  /// The largest share of a channel's variance that a rising line leaves.
  double unexplained(const Prediction& predict, std::int64_t step) const {
    struct Sums {
      std::int64_t n = 0;
      Wide x, y, xx, xy, yy;
    };
    std::vector<Sums> channels(channels_);
    for (std::int64_t place = 0; place < values_.size(); place += step) {
      const std::optional<double> due = predict(place);
      if (!due) continue;
      const Wide x = *due;
      const Wide y = values_.values<double>()[place];
      if (!std::isfinite(*due + values_.values<double>()[place])) return 1;
      Sums& s = channels[place / plane_ % channels_];
      s = {s.n + 1, s.x + x, s.y + y, s.xx + x * x, s.xy + x * y, s.yy + y * y};
    }
    double largest = 0;
    for (const Sums& s : channels) {
      const Wide covariance = s.n * s.xy - s.x * s.y;
      const Wide variances = (s.n * s.xx - s.x * s.x) * (s.n * s.yy - s.y * s.y);
      if (s.n < kLeastValues || !is_enough(s.n * channels_, step) || !(covariance > 0 && variances > 0)) return 1;
      largest = std::max(largest, static_cast<double>(1 - covariance * covariance / variances));
    }
    return largest;
  }

  Tensor values_;
  std::int64_t channels_;
  std::int64_t plane_;
  std::int64_t probe_step_;
  /// What is unexplained without any slip.
  double plain_;
};

std::optional<InputDegraded> degradation(const Tensor& reference, const Tensor& target) {
  using enum InputDegraded::Kind;
  const SideStatistics values = measure(target, target).reference;
  if (values.nan_count + values.inf_count > 0) return std::nullopt;
  if (values.min == values.max) return InputDegraded{constant, values.min, values.max};
  const Target held(reference, target, std::nullopt);
  for (const InputDegraded::Kind kind : {truncated, rounded, clipped}) {
    const bool fits = held.equals([&](std::int64_t place) {
      const double value = reference.at(place);
      if (kind == clipped) return std::clamp(value, values.min, values.max);
      return kind == truncated ? std::trunc(value) : std::nearbyint(value);
    });
    if (fits) return InputDegraded{kind, values.min, values.max};
  }
  return std::nullopt;
}

/// The image's values from 0 to 255, if a common normalisation made the input of them.
std::optional<Tensor> pixels_of(const Tensor& input, std::optional<std::size_t> colours) {
  const std::int64_t plane = colours ? count_from(input.shape(), *colours + 1) : 1;
  const std::int64_t channels = colours ? input.shape()[*colours] : 1;
  Tensor pixels = Tensor::uninitialized(DType::f32, input.shape());
  for (const Normalisation& way : kNormalisations) {
    std::int64_t place = 0;
    for (; place < input.size(); ++place) {
      const std::size_t channel = place / plane % channels % 3;
      const double pixel = input.at(place) * way.deviation.at(channel) + way.mean.at(channel);
      if (!(std::abs(pixel - std::clamp(std::round(pixel), 0.0, 255.0)) < kPixelTolerance)) break;
      pixels.writable<float>()[place] = std::abs(std::round(pixel));
    }
    if (place == input.size()) return pixels;
  }
  return std::nullopt;
}

Prediction reading_bytes(const Tensor& stored, DType read) {
  return [stored, read](std::int64_t place) -> std::optional<double> {
    const std::size_t width = size_of(read);
    if ((place + 1) * width > stored.byte_size()) return std::nullopt;
    alignas(double) std::array<std::byte, sizeof(double)> bytes{};
    std::copy_n(stored.data() + place * width, width, bytes.begin());
    if (read == stored.dtype()) std::reverse(bytes.begin(), bytes.begin() + width);
    double value = 0;
    convert_elements(read, bytes.data(), DType::f64, reinterpret_cast<std::byte*>(&value), 1);
    return value;
  };
}

std::optional<InputMisread> misreading_of(const Tensor& memory, const Target& target) {
  using enum DType;
  InputMisread fact;
  const auto gives = [&](const Prediction& predict, bool may_be_scaled = true) {
    fact.is_then_scaled = !target.equals(predict);
    return !fact.is_then_scaled || (may_be_scaled && target.follows(predict));
  };
  for (const Misreading& reading : misreadings_of(memory.shape())) {
    fact.slip = reading;
    const bool fits = gives([&](std::int64_t place) {
      const std::optional<std::int64_t> source = source_of(reading, place);
      return source ? std::optional(memory.at(*source)) : std::nullopt;
    });
    if (fits) return fact;
  }
  for (const DType type : {memory.dtype(), f32, f64, f16, bf16, u8, i64, i32}) {
    const Tensor stored = converted(memory, type);
    if (!is_float(type) && measure(memory, stored).unequal_count > 0) continue;
    for (const DType read : {u8, i8, f32, f16, bf16, i32, i64, f64, i16}) {
      fact.slip = InputMisread::Types{type, read};
      // Small integers that are read as floats are subnormal, and so in proportion to themselves.
      if ((read != type || size_of(type) > 1) && gives(reading_bytes(stored, read), !is_float(read))) return fact;
    }
  }
  return std::nullopt;
}

Tensor with_last(std::size_t axis, const Tensor& tensor) {
  Shape order;
  for (std::size_t other = 0; other < tensor.shape().size(); ++other) {
    if (other != axis) order.push_back(other);
  }
  order.push_back(axis);
  return transposed(tensor, order);
}

/// The slip may have come before the image was normalised.
std::optional<InputMisread> misreading_at_any_stage(const Tensor& reference, const Tensor& target,
                                                    std::optional<std::size_t> colours) {
  const Target held(reference, target, colours);
  if (auto fact = misreading_of(reference, held)) return fact;
  const std::optional<Tensor> pixels = reference.shape().size() > 2 ? pixels_of(reference, colours) : std::nullopt;
  std::optional<InputMisread> fact = pixels ? misreading_of(*pixels, held) : std::nullopt;
  if (fact) fact->is_of_pixels = true;
  return fact;
}

}  // namespace

std::optional<std::size_t> colour_axis(const Shape& shape) {
  if (shape.size() < 3) return std::nullopt;
  for (const std::size_t axis : {shape.size() - 3, shape.size() - 1}) {
    if (shape[axis] == 3 || shape[axis] == 4) return axis;
  }
  return std::nullopt;
}

std::optional<MechanismFact> find_input_slip(const Tensor& reference, const Tensor& target) {
  if (reference.size() != target.size() || target.size() < kLeastValues) return std::nullopt;
  const Tensor fed = target.reshaped(reference.shape());
  // Token ids that differ by one are as close as rounded floats, and would fit any slip that changes nothing.
  if (Target(reference, fed, std::nullopt).equals([&](std::int64_t place) { return reference.at(place); }))
    return std::nullopt;
  if (const auto fact = degradation(reference, fed)) return *fact;
  const std::optional<std::size_t> colours = colour_axis(reference.shape());
  if (const auto fact = misreading_at_any_stage(reference, fed, colours)) return *fact;
  const std::size_t last = reference.shape().size() - 1;
  if (!colours || colours == last) return std::nullopt;
  std::optional<InputMisread> fact =
      misreading_at_any_stage(with_last(*colours, reference), with_last(*colours, fed), last);
  if (!fact) return std::nullopt;
  fact->is_interleaved = true;
  return *fact;
}

}  // namespace whydiff
