// Fourier transforms by their defining sums, and window functions.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "exact/layout.h"
#include "exact/registry.h"
#include "exact/summation.h"

namespace whydiff::exact {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// The first `bins` terms of the transform over `length` points of each signal in [..., samples, 1 or 2], which is
/// cut or padded with zeros to that length. Gives [..., bins, 2].
Reals transformed(const Reals& x, Index length, Index bins, bool inverse, const Sums& sums) {
  const Index rank = std::ssize(x.shape());
  const Index samples = x.shape()[rank - 2];
  const Index parts = x.shape().back();
  Reals y = Reals::uninitialized(followed_by(part_of(x.shape(), 0, rank - 2), {bins, 2}));
  Reals roots = Reals::uninitialized({length, 2});
  for (Index i = 0; i < length; ++i) {
    const double angle = kTurn * static_cast<double>(i) / static_cast<double>(length);
    roots[2 * i] = std::cos(angle);
    roots[2 * i + 1] = inverse ? std::sin(angle) : -std::sin(angle);
  }
  const double divisor = inverse ? static_cast<double>(length) : 1;
  in_ranges(y.size() / 2, samples, [&](Index first, Index last) {
    for (Index term = first; term < last; ++term) {
      const auto signal = x.row(term / bins, samples * parts);
      const Index frequency = term % bins;
      RunningSum real(sums);
      RunningSum imaginary(sums);
      Index phase = 0;
      for (Index n = 0; n < std::min(samples, length); ++n) {
        const double a = signal[n * parts];
        const double b = parts == 2 ? signal[n * parts + 1] : 0;
        real.add(a * roots[2 * phase] - b * roots[2 * phase + 1]);
        imaginary.add(a * roots[2 * phase + 1] + b * roots[2 * phase]);
        phase += frequency - (phase + frequency >= length ? length : 0);
      }
      y[2 * term] = real.total() / divisor;
      y[2 * term + 1] = imaginary.total() / divisor;
    }
  });
  return y;
}

/// The real signal that has this half of a spectrum. Each term with a mirror image counts twice.
Tensor from_half_spectrum(const Tensor& half, Index length, const Sums& sums) {
  Reals spectrum = Reals::copy_of(half);
  const Index last_axis = std::ssize(half.shape()) - 1;
  for (Index i = 0; i < spectrum.size(); ++i) {
    const Index bin = i / 2 % half.shape()[last_axis - 1];
    if (bin > 0 && 2 * bin < length) spectrum[i] *= 2;
    if (2 * bin > length) spectrum[i] = 0;
  }
  return sliced(transformed(spectrum, length, length, true, sums).tensor(), last_axis, 0, 1);
}

Outputs dft(const Call& call) {
  const Index parts = call.shape_of_rank_at_least(0, 2).back();
  const Index signal_axis = call.rank(0) - 2;
  const Index axis = from_front(call.has(2) ? call.integer(2) : call.int_attribute("axis", call.opset() < 20 ? 1 : -2),
                                call.rank(0), "axis");
  require(axis <= signal_axis && (parts == 1 || parts == 2), "the last axis must hold the real and imaginary parts");
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  if (onesided && parts != (inverse ? 2 : 1)) throw Unsupported("a one-sided DFT of this input is undefined");
  const Index samples = call.shape(0)[axis];
  const Index natural_length = onesided && inverse ? 2 * (samples - 1) : samples;
  const Index length = call.has(1) ? call.integer(1) : natural_length;
  require(length > 0 && length <= INT32_MAX, "dft_length is out of range");
  const Reals x(with_axis_moved(call.float_input(0).tensor, axis, signal_axis));
  const Tensor y = onesided && inverse
                       ? from_half_spectrum(x.tensor(), length, call.sums())
                       : transformed(x, length, onesided ? length / 2 + 1 : length, inverse, call.sums()).tensor();
  return Value(with_axis_moved(y, signal_axis, axis), call.type(0));
}

Outputs stft(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 3);
  const Index parts = shape[2];
  require(parts == 1 || parts == 2, "the last axis must hold the real and imaginary parts");
  const bool onesided = call.flag("onesided", true);
  if (onesided && parts == 2) throw Unsupported("a one-sided STFT of a complex signal is undefined");
  if (!call.has(2) && !call.has(3)) throw Unsupported("STFT with no window and no frame length is undefined");
  const Index length = call.has(3) ? call.integer(3) : call.tensor(2).size();
  const Index step = std::min(call.integer(1), shape[1]);
  require(step > 0 && length > 0 && length <= shape[1], "the frames do not fit the signal");
  const Shape framed{shape[0], (shape[1] - length) / step + 1, length, parts};
  Reals frames =
      Reals::copy_of(strided(call.float_input(0).tensor, framed, {shape[1] * parts, step * parts, parts, 1}));
  if (call.has(2)) {
    const Reals window = call.reals(2, {length});
    for (Index i = 0; i < frames.size(); ++i) frames[i] *= window[i / parts % length];
  }
  return transformed(frames, length, onesided ? length / 2 + 1 : length, false, call.sums()).as(call.type(0));
}

Value cosine_window(const Call& call, double constant, double first, double second) {
  const DType type = call.type_attribute("output_datatype", DType::f32);
  if (!is_float(type)) throw Unsupported("a window of integers is not implemented");
  Reals y = Reals::uninitialized({call.integer(0)});
  const auto period = static_cast<double>(y.size() - (call.flag("periodic", true) ? 0 : 1));
  if (period == 0 && y.size() > 0) throw Unsupported("a symmetric window of one point is undefined");
  for (Index i = 0; i < y.size(); ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    y[i] = constant - first * std::cos(angle) + second * std::cos(2 * angle);
  }
  return y.as(type);
}

Outputs hann_window(const Call& call) { return cosine_window(call, 0.5, 0.5, 0); }
Outputs hamming_window(const Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }
Outputs blackman_window(const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

/// The text gives only the mel scale. The standard's case also fixes the steps, and puts each corner on a whole bin.
Outputs mel_weights(const Call& call) {
  const Index bands = call.integer(0);
  const Index length = call.integer(1);
  const auto rate = static_cast<double>(call.integer(2));
  require(bands >= 0 && length >= 0 && std::max(bands, length) <= INT32_MAX && rate > 0, "its sizes are out of range");
  const DType type = call.type_attribute("output_datatype", DType::f32);
  if (!is_float(type)) throw Unsupported("a matrix of integer weights is not implemented");
  const auto mel = [&](Index input) {
    return 2595 * std::log10(1 + as_declared(call.real(input), call.type(input)) / 700);
  };
  const Index bins = length / 2 + 1;
  Reals y = Reals::zeros({bins, bands});
  Shape corners;
  for (Index i = 0; i < bands + 2; ++i) {
    const double pitch = mel(3) + (mel(4) - mel(3)) * static_cast<double>(i) / static_cast<double>(bands + 2);
    const double bin = static_cast<double>(length + 1) * 700 * (std::pow(10, pitch / 2595) - 1) / rate;
    require(bin >= 0 && bin < static_cast<double>(bins) && mel(3) <= mel(4), "its edges are outside the spectrum");
    corners.push_back(static_cast<Index>(bin));
  }
  for (Index band = 0; band < bands; ++band) {
    const Index peak = corners[band + 1];
    for (Index bin = corners[band]; bin <= corners[band + 2]; ++bin) {
      const Index foot = corners[bin < peak ? band : band + 2];
      y[bin * bands + band] =
          bin == peak ? 1 : static_cast<double>(std::abs(bin - foot)) / static_cast<double>(std::abs(peak - foot));
    }
  }
  return y.as(type);
}

constexpr Description kWindow{.kind = Kind::generator, .properties = kAbsoluteError, .f16_since = kNoOpset};

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", blackman_window, kWindow, 1, "output_datatype periodic"},
    {"DFT",
     dft,
     {.kind = Kind::reduction, .properties = kRoundsCoordinates | kCancels, .terms = terms::input_coordinates},
     3,
     "axis inverse onesided"},
    {"HammingWindow", hamming_window, kWindow, 1, "output_datatype periodic"},
    {"HannWindow", hann_window, kWindow, 1, "output_datatype periodic"},
    {"MelWeightMatrix",
     mel_weights,
     {.kind = Kind::generator, .settings = kAllInputs, .f16_since = kNoOpset},
     5,
     "output_datatype"},
    {"STFT",
     stft,
     {.kind = Kind::reduction, .properties = kRoundsCoordinates | kCancels, .terms = terms::input_coordinates},
     4,
     "onesided"},
};

}  // namespace

Family signal_operators() { return kSignalOperators; }

}  // namespace whydiff::exact
