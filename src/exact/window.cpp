#include "exact/window.h"

#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"

namespace whydiff::exact {
namespace {

/// Far beyond any real kernel, stride or padding, and small enough that products with an extent cannot overflow.
constexpr Index kMaxWindowAttribute = Index{1} << 22;

void check_entries(const Shape& entries, std::string_view name, std::size_t count, Index least) {
  if (entries.size() != count) throw Error("{} must have {} entries, not {}", name, count, entries.size());
  for (const Index entry : entries) {
    if (entry < least || entry > kMaxWindowAttribute) throw Error("{} cannot hold {}", name, entry);
  }
}

}  // namespace

Integers Window::sources(Index first, Index count) const {
  const Index taps = element_count(kernel);
  Integers positions = Integers::uninitialized({taps, count});
  Shape stop = coordinates_of(first, stops);
  Shape tap(kernel.size());
  for (Index column = 0; column < count; ++column, advance(stop, stops)) {
    for (Index row = 0; row < taps; ++row, advance(tap, kernel)) {
      Index position = 0;
      for (std::size_t axis = 0; axis < image.size(); ++axis) {
        const Index at = stop[axis] * strides[axis] + tap[axis] * dilations[axis] - pads_before[axis];
        if (at >= image[axis] + pads_after[axis]) {
          position = kOverhang;
        } else if (at < 0 || at >= image[axis]) {
          position = std::min(position, kPadding);
        } else if (position >= 0) {
          position = position * image[axis] + at;
        }
      }
      positions[row * count + column] = position;
    }
  }
  return positions;
}

Shape spatial_attribute(const Call& call, const std::string& name, std::size_t count, Index least) {
  Shape entries = call.ints_attribute(name, {});
  if (entries.empty()) entries.assign(count, least);
  check_entries(entries, name, count, least);
  return entries;
}

Window window_attributes(const Call& call, const Shape& kernel, std::size_t rank) {
  check_entries(kernel, "the kernel's shape", rank, 1);
  require(call.ints_attribute("kernel_shape", kernel) == kernel, "kernel_shape must match the weights");
  const Shape pads = spatial_attribute(call, "pads", 2 * rank, 0);
  if (call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}) != "NOTSET" && pads != Shape(2 * rank)) {
    throw Unsupported("pads together with auto_pad is undefined");
  }
  return {.kernel = kernel,
          .strides = spatial_attribute(call, "strides", rank, 1),
          .dilations = spatial_attribute(call, "dilations", rank, 1),
          .pads_before = part_of(pads, 0, std::ssize(kernel)),
          .pads_after = part_of(pads, std::ssize(kernel))};
}

Window window_over(const Call& call, const Shape& image, const Shape& kernel) {
  Window window = window_attributes(call, kernel, image.size());
  window.image = image;
  const std::string_view auto_pad = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const Index stride = window.strides[axis];
    Index& before = window.pads_before[axis];
    Index& after = window.pads_after[axis];
    if (auto_pad.starts_with("SAME")) {
      const Index stops = ceil_div(image[axis], stride);
      const Index padding = std::max<Index>((stops - 1) * stride + window.span(axis) - image[axis], 0);
      before = auto_pad == "SAME_UPPER" ? padding / 2 : padding - padding / 2;
      after = padding - before;
      window.stops.push_back(stops);
      continue;
    }
    const Index room = image[axis] + before + after - window.span(axis);
    Index stops = room < 0 ? 0 : room / stride + 1;
    if (call.flag("ceil_mode")) {
      Index rounded_up = ceil_div(room, stride) + 1;
      // A window that would start in the trailing padding is dropped.
      if ((rounded_up - 1) * stride >= image[axis] + before) --rounded_up;
      // The text's formula for VALID rounds down, and shape inference rounds up.
      if (auto_pad != "VALID" || rounded_up == stops ||
          open_answer(call, {"ceil_mode with auto_pad=VALID", {"rounding up", "rounding down"}}) == 0) {
        stops = rounded_up;
      }
    }
    if (stops <= 0)
      throw Unsupported(fmt::format("the kernel does not fit in the padded image of {}", shape_text(image)));
    window.stops.push_back(stops);
  }
  return window;
}

}  // namespace whydiff::exact
