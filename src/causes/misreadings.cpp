#include "causes/misreadings.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

namespace whydiff {
namespace {

using Kind = Misreading::Kind;

/// The orders of more axes are too many to try.
constexpr std::size_t kMostPermutedAxes = 5;
/// Of vectors and of aligned rows, in values.
constexpr std::array<std::int64_t, 8> kWidths{2, 4, 8, 16, 32, 64, 128, 256};

std::int64_t rounded_up(std::int64_t count, std::int64_t width) { return (count + width - 1) / width * width; }

Shape long_axes(const Shape& shape) {
  Shape axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

void add_orders(const Shape& shape, Kind kind, std::vector<Misreading>& readings) {
  const Shape axes = long_axes(shape);
  Shape moved = axes;
  while (axes.size() <= kMostPermutedAxes && std::ranges::next_permutation(moved).found) {
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 0; i < axes.size(); ++i) order[axes[i]] = moved[i];
    readings.push_back({.kind = kind, .shape = shape, .order = order});
  }
}

void add_pitches(const Shape& shape, std::size_t axis, std::vector<Misreading>& readings) {
  const std::int64_t row = count_from(shape, axis);
  if (row == element_count(shape)) return;
  std::set<std::int64_t> pitches{row + 1};
  for (const std::int64_t width : kWidths)
    pitches.insert({rounded_up(row, width), rounded_up(shape[axis], width) * stride_of(shape, axis)});
  for (const std::int64_t pitch : pitches) {
    if (pitch == row || pitch > 2 * row) continue;
    for (const Kind kind : {Kind::stored_with_pitch, Kind::read_with_pitch})
      readings.push_back({kind, shape, axis, pitch});
  }
}

std::int64_t source_in_order(const Misreading& reading, std::int64_t place) {
  const Shape& shape = reading.shape;
  std::int64_t source = 0;
  std::int64_t inner = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const std::int64_t extent = shape[reading.order[i]];
    const std::int64_t own = stride_of(shape, reading.order[i]);
    source += reading.kind == Kind::stored_in_order ? place / inner % extent * own : place / own % extent * inner;
    inner *= extent;
  }
  return source;
}

}  // namespace

std::int64_t stride_of(const Shape& shape, std::size_t axis) {
  return std::reduce(shape.begin() + axis + 1, shape.end(), std::int64_t{1}, std::multiplies());
}

std::vector<Misreading> misreadings_of(const Shape& shape) {
  std::vector<Misreading> readings;
  if (element_count(shape) == 0) return readings;
  add_orders(shape, Kind::stored_in_order, readings);
  add_orders(shape, Kind::read_in_order, readings);
  for (const std::size_t axis : long_axes(shape)) {
    const std::int64_t own = stride_of(shape, axis);
    readings.insert(readings.end(), {{Kind::stride, shape, axis, 0},
                                     {Kind::stride, shape, axis, 2 * own},
                                     {Kind::reversed, shape, axis},
                                     {Kind::shifted, shape, axis, 1},
                                     {Kind::shifted, shape, axis, -1}});
    if (own % 2 == 0) readings.push_back({Kind::stride, shape, axis, own / 2});
    add_pitches(shape, axis, readings);
  }
  for (const std::int64_t block : kWidths) {
    if (shape.size() > 2 && block < shape[1] && shape[1] % block == 0 && stride_of(shape, 1) > 1)
      readings.push_back({Kind::stored_in_blocks, shape, 1, block});
  }
  return readings;
}

std::vector<Misreading> dropped_tails_of(const Shape& shape) {
  std::vector<Misreading> readings;
  for (const std::size_t axis : long_axes(shape)) {
    std::set<std::int64_t> tails{1};
    for (const std::int64_t width : kWidths) tails.insert(shape[axis] % width);
    for (const std::int64_t tail : tails) {
      if (tail > 0 && tail < shape[axis]) readings.push_back({Kind::dropped_tail, shape, axis, tail});
    }
  }
  return readings;
}

std::optional<std::int64_t> source_of(const Misreading& reading, std::int64_t place) {
  const std::int64_t amount = reading.amount;
  const std::int64_t extent = reading.shape[reading.axis];
  const std::int64_t own = stride_of(reading.shape, reading.axis);
  const std::int64_t row = extent * own;
  const std::int64_t along = place / own % extent;
  const std::int64_t size = reading.shape[0] * stride_of(reading.shape, 0);
  const auto provided = [&](bool is_known, std::int64_t source) {
    return is_known && source < size ? std::optional(source) : std::nullopt;
  };
  switch (reading.kind) {
    case Kind::stored_in_order:
    case Kind::read_in_order: return source_in_order(reading, place);
    case Kind::stored_in_blocks: return (place / (amount * own) * amount + place % amount) * own + place / amount % own;
    case Kind::stride: return provided(true, place + along * (amount - own));
    case Kind::stored_with_pitch: return provided(place % amount < row, place / amount * row + place % amount);
    case Kind::read_with_pitch: return provided(true, place / row * amount + place % row);
    case Kind::reversed: return place + (extent - 1 - 2 * along) * own;
    case Kind::shifted: return provided(along + amount >= 0 && along + amount < extent, place + amount * own);
    case Kind::dropped_tail: break;
  }
  return provided(along < extent - amount, place);
}

Tensor misread(const Tensor& tensor, const Misreading& reading) {
  Tensor result(tensor.dtype(), tensor.shape());
  const std::size_t width = size_of(tensor.dtype());
  for (std::int64_t place = 0; place < tensor.size(); ++place) {
    if (const auto source = source_of(reading, place))
      std::copy_n(tensor.data() + *source * width, width, result.writable_data() + place * width);
  }
  return result;
}

}  // namespace whydiff
