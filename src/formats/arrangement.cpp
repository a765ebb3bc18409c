#include "formats/arrangement.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace whydiff::formats {
namespace {

/// Devices round the number of channels up to a multiple of their vector's width.
constexpr std::array<std::int64_t, 8> kChannelMultiples{1, 2, 4, 8, 16, 32, 64, 128};
/// Ascend's C0 is 16, or 32 for bytes; TensorRT and RKNN also use 4 and 8.
constexpr std::array<std::int64_t, 4> kBlocks{16, 32, 8, 4};
constexpr std::int64_t kFractalRows = 16;
constexpr std::size_t kVolumeRank = 5;
/// No device has larger blocks.
constexpr std::int64_t kLargestBlock = 1024;
/// Beyond this, padding could overflow, and no file is so large.
constexpr std::int64_t kMaxPaddedElements = std::int64_t{1} << 44;

std::int64_t blocks_in(std::int64_t extent, std::int64_t block) { return (extent + block - 1) / block; }

Shape axes_upto(std::size_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void move_item(Shape& items, std::size_t from, std::size_t to) {
  const std::int64_t item = items[from];
  items.erase(items.begin() + from);
  items.insert(items.begin() + to, item);
}

/// The channels are wanted at one axis, and kept at another or the same.
Arrangement moved(Layout layout, const Shape& wanted, std::size_t wanted_at, std::size_t kept_at,
                  std::int64_t multiple) {
  Arrangement result{layout, {}, axes_upto(wanted.size()), wanted, wanted, wanted_at};
  result.padded[wanted_at] = blocks_in(wanted[wanted_at], multiple) * multiple;
  result.stored = result.padded;
  move_item(result.stored, wanted_at, kept_at);
  move_item(result.order, kept_at, wanted_at);
  return result;
}

Arrangement blocked(const Shape& wanted, std::size_t wanted_at, std::size_t kept_at, std::int64_t block) {
  Arrangement result = moved(Layout::blocked, wanted, wanted_at, kept_at, block);
  result.stored[kept_at] /= block;
  result.stored.push_back(block);
  result.order.insert(result.order.begin() + wanted_at + 1, std::ssize(wanted));
  return result;
}

/// The blocks of channels come after the depth.
Arrangement blocked_slices(const Shape& wanted, std::size_t wanted_at, std::int64_t block) {
  Arrangement result = blocked(wanted, wanted_at, 2, block);
  result.layout = Layout::blocked_slices;
  return result;
}

/// C1×H×W×N×C0 for N×C×H×W, or with the filters last for H×W×C×N. N is padded to a multiple of 16.
Arrangement fractal_z(const Shape& wanted, bool filters_last, std::int64_t block) {
  const auto [n, c, h, w] = filters_last ? std::array{3, 2, 0, 1} : std::array{0, 1, 2, 3};
  Arrangement result{Layout::fractal_z, {}, filters_last ? Shape{1, 2, 0, 4, 3} : Shape{3, 0, 4, 1, 2}, wanted, wanted};
  result.padded[n] = blocks_in(wanted[n], kFractalRows) * kFractalRows;
  result.padded[c] = blocks_in(wanted[c], block) * block;
  result.stored = {result.padded[c] / block, wanted[h], wanted[w], result.padded[n], block};
  return result;
}

Arrangement fractal(const Shape& wanted, std::int64_t columns, std::int64_t rows = kFractalRows) {
  const std::int64_t batch = std::ssize(wanted) - 2;
  const std::int64_t down = blocks_in(wanted[batch], rows);
  const std::int64_t across = blocks_in(wanted[batch + 1], columns);
  Arrangement result{Layout::fractal_nz, {wanted.begin(), wanted.begin() + batch}, axes_upto(batch), wanted, wanted};
  result.stored.insert(result.stored.end(), {across, down, rows, columns});
  result.order.insert(result.order.end(), {batch + 1, batch + 2, batch, batch + 3});
  result.padded[batch] = down * rows;
  result.padded[batch + 1] = across * columns;
  return result;
}

std::vector<Arrangement> every_arrangement(const Shape& wanted) {
  std::vector<Arrangement> all{plain_arrangement(wanted)};
  const std::size_t rank = wanted.size();
  const std::int64_t count = element_count(wanted);
  if (rank < 2 || count == 0 || count > kMaxPaddedElements) return all;
  const std::size_t last = rank - 1;
  // Three axes may be an image without its batch.
  std::vector<std::size_t> channel_axes{1};
  if (rank == 3 && wanted[0] > 1) channel_axes.push_back(0);
  const auto add = [&](Arrangement candidate) {
    const auto same = [&](const Arrangement& known) {
      return known.stored == candidate.stored && known.order == candidate.order;
    };
    if (std::ranges::none_of(all, same)) all.push_back(std::move(candidate));
  };
  for (const std::int64_t multiple : kChannelMultiples) {
    for (const std::size_t axis : channel_axes) {
      add(moved(Layout::plain, wanted, axis, axis, multiple));
      add(moved(Layout::plain, wanted, last, last, multiple));
      add(moved(Layout::channels_last, wanted, axis, last, multiple));
      add(moved(Layout::channels_first, wanted, last, axis, multiple));
    }
  }
  for (const std::int64_t block : kBlocks) {
    for (const std::size_t axis : channel_axes) {
      add(blocked(wanted, axis, axis, block));
      add(blocked(wanted, last, axis, block));
    }
    if (rank == kVolumeRank) {
      add(blocked_slices(wanted, 1, block));
      add(blocked_slices(wanted, last, block));
    }
    add(fractal(wanted, block));
  }
  return all;
}

/// Whether `coarse` is `fine` with neighbouring axes merged.
bool is_merged(const Shape& coarse, const Shape& fine) {
  auto next = fine.begin();
  for (const std::int64_t extent : coarse) {
    std::int64_t product = 1;
    while (product < extent && next != fine.end()) product *= *next++;
    if (product != extent) return false;
  }
  return next == fine.end();
}

}  // namespace

std::string_view name_of(Layout layout) {
  constexpr std::array<std::string_view, 7> kNames{"plain",      "NHWC",     "NCHW",     "NC1HWC0",
                                                   "FRACTAL_NZ", "NDC1HWC0", "FRACTAL_Z"};
  return kNames.at(static_cast<std::size_t>(layout));
}

std::int64_t Arrangement::position_in_buffer(std::int64_t position) const {
  std::int64_t unmerged = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = wanted.size(); axis-- > 0; stride *= padded[axis]) {
    unmerged += position % wanted[axis] * stride;
    position /= wanted[axis];
  }
  std::int64_t result = 0;
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto axis = stored.begin() + order[i];
    result += std::accumulate(axis + 1, stored.end(), unmerged % *axis, std::multiplies());
    unmerged /= *axis;
  }
  return result;
}

Reader Arrangement::apply(const Reader& buffer) const {
  return cropped(reshaped(permuted(reshaped(buffer, stored), order), padded), wanted);
}

std::vector<Arrangement> arrangements(const Shape& stored, const Shape& wanted) {
  std::vector<Arrangement> exact;
  std::vector<Arrangement> merged;
  const Shape own = squeezed(stored);
  for (Arrangement& candidate : every_arrangement(wanted)) {
    const Shape its = squeezed(candidate.stored);
    // Otherwise the rest of a batch would pass for padding.
    const bool may_be_split = candidate.layout == Layout::plain && !candidate.is_padded();
    if (its == own) {
      exact.push_back(std::move(candidate));
    } else if (is_merged(own, its) || (may_be_split && is_merged(its, own))) {
      merged.push_back(std::move(candidate));
    }
  }
  // A flat buffer has no shape to go by.
  if (exact.empty() || own.size() <= 1) exact.insert(exact.end(), merged.begin(), merged.end());
  return exact;
}

std::optional<Arrangement> stated_arrangement(Layout layout, const Shape& stored, const Shape& wanted,
                                              bool channels_last) {
  const std::int64_t block = stored.empty() ? 0 : stored.back();
  const std::int64_t rows = stored.size() < 2 ? 0 : stored[stored.size() - 2];
  const std::int64_t count = element_count(wanted);
  const bool has_blocks =
      block > 0 && block <= kLargestBlock && count > 0 && count <= kMaxPaddedElements / kLargestBlock;
  std::vector<Arrangement> options;
  if (has_blocks && layout == Layout::fractal_nz && rows > 0 && rows <= kLargestBlock && !wanted.empty()) {
    // A vector is one row.
    options.push_back(fractal(wanted.size() == 1 ? Shape{1, wanted[0]} : wanted, block, rows));
  }
  for (const bool last : {channels_last, !channels_last}) {
    if (!has_blocks || wanted.size() < 2) break;
    const std::size_t axis = last ? wanted.size() - 1 : 1;
    if (layout == Layout::blocked) options.push_back(blocked(wanted, axis, 1, block));
    if (layout == Layout::blocked_slices && wanted.size() > 2) options.push_back(blocked_slices(wanted, axis, block));
    if (layout == Layout::fractal_z && wanted.size() == 4) options.push_back(fractal_z(wanted, last, block));
  }
  for (const Arrangement& option : options) {
    // FRACTAL_Z's header merges the first three axes, and splits the filters.
    const bool fits = layout == Layout::fractal_z
                          ? element_count(option.stored) == element_count(stored) &&
                                stored[0] == element_count({option.stored.begin(), option.stored.begin() + 3})
                          : squeezed(option.stored) == squeezed(stored);
    if (fits) return option;
  }
  for (const Arrangement& option : arrangements(stored, wanted)) {
    if (option.layout == layout) return option;
  }
  return std::nullopt;
}

Arrangement plain_arrangement(const Shape& wanted) {
  return {Layout::plain, wanted, axes_upto(wanted.size()), wanted, wanted};
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace whydiff::formats
