#include "align/readings.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "align/agreement.h"
#include "align/thresholds.h"
#include "formats/untyped.h"

namespace whydiff::align {
namespace {

using formats::Arrangement;
using formats::Layout;
using formats::Reader;

std::vector<DType> types_for(const Fit& fit, std::optional<DType> likely) {
  std::vector<DType> types;
  const auto add = [&](std::initializer_list<DType> more) {
    for (const DType type : more) {
      const bool has_width = !fit.own.is_typed || size_of(type) == size_of(fit.own.dtype);
      if (has_width && std::ranges::count(types, type) == 0) types.push_back(type);
    }
  };
  if (fit.own.is_typed) add({fit.own.dtype});
  if (fit.own.is_typed && !(may_encode_floats(fit.own.dtype) && is_float(fit.due.dtype))) return types;
  add({likely.value_or(fit.due.dtype), fit.due.dtype, DType::f32});
  if (is_float(fit.due.dtype)) {
    add({DType::f16, DType::bf16, DType::f64, DType::f8e4m3fn, DType::f8e5m2, DType::f8e4m3fnuz, DType::f8e5m2fnuz});
  } else {
    add({DType::i32, DType::i64, DType::i16, DType::u8, DType::i8, DType::f16});
  }
  return types;
}

bool is_odd_type(const Fit& fit, DType type, std::optional<DType> likely) {
  if (fit.own.is_typed) return type != fit.own.dtype;
  return type != fit.due.dtype && type != likely && type != (is_float(fit.due.dtype) ? DType::f32 : DType::i32);
}

std::vector<Arrangement> arrangements_for(const Fit& fit, const Shape& shape) {
  std::vector<Arrangement> all = formats::arrangements(shape, fit.due.shape);
  // A batch of 16 rows has the shape of one tile.
  std::erase_if(
      all, [&](const Arrangement& a) { return a.layout == Layout::fractal_nz && shape.size() < 4 && !is_flat(shape); });
  if (fit.stated) {
    const auto has = [&](Layout layout) { return std::ranges::count(all, layout, &Arrangement::layout) > 0; };
    // "NCHW" is how most guides are laid out already.
    const Layout layout = fit.stated == Layout::channels_first && has(Layout::plain) ? Layout::plain : *fit.stated;
    if (has(layout)) std::erase_if(all, [&](const Arrangement& a) { return a.layout != layout; });
  }
  return all;
}

/// A longer list of detections also looks like a padded one, but does not end in zeros.
bool hides_values(const Arrangement& arrangement, const TensorReader& buffer) {
  return arrangement.is_padded() && arrangement.wanted.size() <= 2 &&
         value_at(buffer, element_count(buffer.shape()) - 1) != 0;
}

/// A device's padding may hold anything, but a reference's further channels with values in them are ones that the
/// target has lost.
bool hides_channels(const Arrangement& arrangement, const TensorReader& reference) {
  if (!arrangement.is_padded() || arrangement.layout != Layout::plain) return false;
  const double last = value_at(reference, element_count(reference.shape()) - 1);
  return last != 0 && last != value_at(reference, element_count(reference.shape()) - 2);
}

/// Small integers, such as a quantized layer's sums, are subnormal or NaN when their bytes are read as f32.
bool look_like_integers(const Values& values) {
  const auto is_subnormal = [](double value) { return std::fpclassify(static_cast<float>(value)) == FP_SUBNORMAL; };
  return std::ranges::any_of(values, is_subnormal) &&
         std::ranges::none_of(values, [](double value) { return std::isnormal(static_cast<float>(value)); });
}

/// The order of axes under which a tensor has its guide's shape and values, or nothing.
Shape order_that_agrees(const Fit& fit, const Reader& reader) {
  const Shape& stored = fit.own.shape;
  const Shape& wanted = fit.due.shape;
  if (stored.size() > kMostPermutedAxes || element_count(stored) < kLeastToShowAnOrder || is_flat(stored) ||
      !std::ranges::is_permutation(stored, wanted)) {
    return {};
  }
  const Guide guide(fit.guide->open());
  const Reader buffer = for_sampling(reader);
  Arrangement option = formats::plain_arrangement(wanted);
  option.stored = stored;
  while (std::ranges::next_permutation(option.order).found) {
    const bool fits = std::ranges::equal(option.order, wanted, {}, [&](std::int64_t axis) { return stored[axis]; });
    if (fits && guide.is_near(guide.sample(*buffer, option))) return option.order;
  }
  return {};
}

std::size_t digest_of(Values values) {
  for (double& value : values) value = std::isnan(value) ? HUGE_VAL : value + 0.0;
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)});
}

}  // namespace

Survey survey(const Fit& fit) {
  const Reader reader = fit.entry->open();
  Survey result;
  if (const formats::Untyped* bytes = formats::untyped(reader)) result.likely_type = bytes->likely();
  std::optional<Guide> guide;
  std::vector<Reading> readings;
  std::vector<Values> samples;
  for (const DType type : types_for(fit, result.likely_type)) {
    Reader buffer = in_type(reader, type);
    std::vector<Arrangement> options = buffer ? arrangements_for(fit, buffer->shape()) : std::vector<Arrangement>();
    if (options.empty()) continue;
    if (!guide) guide.emplace(fit.guide->open());
    const bool fits_as_stored = options[0].layout == Layout::plain && !options[0].is_padded();
    // A dumper may label a buffer with another shape than it has.
    const bool may_be_mislabelled =
        !fits_as_stored && !fit.stated && element_count(buffer->shape()) == element_count(fit.due.shape);
    if (may_be_mislabelled) options.push_back(formats::plain_arrangement(fit.due.shape));
    buffer = for_sampling(buffer);
    for (const Arrangement& option : options) {
      Values sampled = guide->sample(*buffer, option);
      const bool is_guess = !fit.own.is_typed && type == DType::f32 && result.likely_type != type;
      if (is_guess && look_like_integers(sampled) && !guide->is_near(sampled)) continue;
      const Values& values = samples.emplace_back(std::move(sampled));
      // Padding is assumed only where the shape shows a device's layout too.
      const bool is_plain_to_see = option.layout != Layout::plain && buffer->shape().size() >= 4;
      const bool is_odd = !fit.stated && ((option.is_padded() && !is_plain_to_see) ||
                                          (may_be_mislabelled && &option == &options.back()));
      const bool counts =
          fit.stated || !(hides_values(option, *buffer) || (fit.is_reference && hides_channels(option, *buffer)));
      readings.push_back({type, option, is_odd_type(fit, type, result.likely_type), is_odd,
                          counts && guide->bears_out(values), guide->is_near(values), digest_of(values)});
    }
  }
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const auto beats_it = [&](const Values& other) { return guide->prefers(other, samples[i]); };
    if (std::ranges::none_of(samples, beats_it)) result.readings.push_back(readings[i]);
  }
  result.narrowed = result.readings.size() < readings.size();
  const bool is_unexplained = std::ranges::none_of(readings, &Reading::is_near);
  if (is_unexplained && fit.own.is_typed && !fit.has_due_extents() && !fit.stated && !fit.is_input) {
    result.other_order = order_that_agrees(fit, reader);
  }
  result.guide_has_fractions = guide && guide->has_fractions();
  return result;
}

Reader in_type(const Reader& reader, DType dtype) {
  const formats::Untyped* bytes = formats::untyped(reader);
  return bytes != nullptr ? bytes->as(dtype) : formats::reinterpreted(reader, dtype, reader->shape());
}

bool is_flat(const Shape& shape) {
  return std::ranges::count_if(shape, [](std::int64_t extent) { return extent != 1; }) <= 1;
}

}  // namespace whydiff::align
