#include "align/declared.h"

#include <algorithm>
#include <cmath>

#include "align/facts.h"
#include "align/rules.h"
#include "core/error.h"
#include "formats/untyped.h"

namespace whydiff {
namespace {

using formats::Arrangement;
using formats::Layout;
using formats::Reader;

/// Only an image's few channels are taken to be padded. A longer axis of another size is the wrong file.
constexpr std::int64_t kMostPaddedChannels = 4;
/// Above any vocabulary, and below the bits of 1.0f or of two i32 values read as one.
constexpr double kSmallInteger = 1 << 24;

/// The shape that a flat file of `count` values fills. Of several dynamic axes, a leading one is a batch of 1.
std::optional<Shape> shape_to_fill(const std::vector<Dimension>& dimensions, std::int64_t count) {
  Shape shape;
  for (const Dimension& axis : dimensions) shape.push_back(std::max<std::int64_t>(axis.extent, -1));
  if (std::ranges::count(shape, -1) > 1 && shape[0] == -1) shape[0] = 1;
  const auto open = std::ranges::find(shape, -1);
  if (open == shape.end()) return shape;
  *open = 1;
  if (std::ranges::count(shape, -1) > 0 || element_count(shape) == 0) return std::nullopt;
  *open = count / element_count(shape);
  return shape;
}

/// The shapes that the input could take from a tensor: its dynamic axes as the tensor has them, in some layout.
std::vector<Shape> shapes_for(const ValueInfo& input, const Shape& stored) {
  if (!input.dimensions) return {stored};
  const std::vector<Dimension>& dimensions = *input.dimensions;
  std::vector<Shape> shapes;
  Shape own = stored;
  if (own.size() + 1 == dimensions.size()) own.insert(own.begin(), 1);
  if (own.size() == dimensions.size()) {
    shapes.assign(own.size() < 3 ? 1 : 3, own);
    if (own.size() >= 3) std::rotate(shapes[1].begin() + 1, shapes[1].end() - 1, shapes[1].end());
    if (own.size() >= 3) std::rotate(shapes[2].begin() + 1, shapes[2].begin() + 2, shapes[2].end());
  }
  // NC1HWC0.
  if (own.size() == 5 && dimensions.size() == 4) shapes.push_back({own[0], own[1] * own[4], own[2], own[3]});
  for (Shape& shape : shapes) {
    for (std::size_t i = 0; i < shape.size(); ++i)
      shape[i] = dimensions[i].extent < 0 ? shape[i] : dimensions[i].extent;
  }
  const bool is_static = std::ranges::all_of(dimensions, [](const Dimension& axis) { return axis.extent >= 0; });
  const std::optional<Shape> filled = shape_to_fill(dimensions, element_count(stored));
  if (filled && (is_static || stored.size() <= 2)) shapes.push_back(*filled);
  return shapes;
}

bool is_plausible(const Arrangement& arrangement, const Shape& stored, std::optional<Layout> stated) {
  if (stated && arrangement.layout != *stated) return false;
  for (std::size_t i = 0; i < arrangement.wanted.size() && !stated; ++i) {
    const bool is_image = arrangement.wanted.size() >= 4 && arrangement.wanted[i] <= kMostPaddedChannels;
    if (arrangement.padded[i] != arrangement.wanted[i] && !(is_image && stored.size() >= 3)) return false;
  }
  const bool has_its_shape = formats::squeezed(arrangement.stored) == formats::squeezed(stored);
  const bool is_table = stored.size() == 1 || (stored.size() == 2 && arrangement.wanted.size() > 2);
  return has_its_shape || (is_table && (stated || arrangement.layout == Layout::plain));
}

/// The name of the layout that an input of this shape has already.
Layout layout_of_image(const Shape& shape) {
  const bool ends_in_channels =
      shape.size() >= 3 && shape.back() <= kMostPaddedChannels && shape[1] > kMostPaddedChannels;
  return ends_in_channels ? Layout::channels_last : Layout::channels_first;
}

/// Padding holds one value. Anything else in it belongs to a file that is not meant for this input.
bool drops_values(Arrangement arrangement, const Reader& buffer) {
  const std::size_t axis = arrangement.channel_axis;
  const std::int64_t kept = arrangement.wanted[axis];
  const Shape shape = arrangement.wanted = arrangement.padded;
  const std::int64_t stride = element_count({shape.begin() + axis + 1, shape.end()});
  const Tensor whole = arrangement.apply(buffer)->load();
  for (std::int64_t i = 0; i < whole.size(); ++i) {
    if (i / stride % shape[axis] >= kept && whole.at(i) != whole.at(whole.size() - 1)) return true;
  }
  return false;
}

std::optional<Arrangement> arrangement_for(const Reader& buffer, const ValueInfo& input, const InputHints& hints) {
  const Shape stored = buffer->shape();
  // A stated layout is for the inputs that it fits: NHWC says nothing about a list of tokens.
  for (const std::optional<Layout> stated : {hints.layout, std::optional<Layout>()}) {
    std::optional<Arrangement> padded;
    for (const Shape& shape : hints.shape ? std::vector<Shape>{*hints.shape} : shapes_for(input, stored)) {
      if (stated == layout_of_image(shape)) continue;
      for (const Arrangement& arrangement : formats::arrangements(stored, shape)) {
        if (!is_plausible(arrangement, stored, stated)) continue;
        if (!arrangement.is_padded()) return arrangement;
        // A further axis shows a device's layout, whose padding may hold anything.
        const bool is_shown = stated || stored.size() > shape.size();
        if (!padded && (is_shown || !drops_values(arrangement, buffer))) padded = arrangement;
      }
    }
    if (padded) return padded;
  }
  return std::nullopt;
}

/// Whether the values could be indices, tokens or a mask. In another type than its own, such a file gives huge numbers.
bool holds_small_integers(const Reader& reader) {
  const Tensor tensor = converted(reader->load(), DType::f64);
  return std::ranges::all_of(tensor.values<double>(), [](double value) {
    return value == std::round(value) && std::abs(value) < kSmallInteger;
  });
}

Reader with_type(const formats::Untyped& bytes, const ValueInfo& input, const InputHints& hints) {
  const DType declared = input.dtype.value_or(DType::f32);
  // Devices narrow integer inputs to i32, or take them as f32. With a dynamic axis, the size does not show that.
  if (declared == DType::i64 || declared == DType::i32) {
    for (const DType type : {bytes.likely().value_or(declared), declared, DType::i32, DType::f32}) {
      Reader reader = bytes.as(type);
      if (reader && arrangement_for(reader, input, hints) && holds_small_integers(reader)) return reader;
    }
  }
  for (const DType type : {bytes.likely().value_or(declared), declared, DType::f32}) {
    Reader reader = bytes.as(type);
    if (reader && arrangement_for(reader, input, hints)) return reader;
  }
  return bytes.require(declared);
}

}  // namespace

bool takes_shape(const ValueInfo& input, const Shape& shape) {
  const auto fits = [](const Dimension& axis, std::int64_t extent) { return axis.extent < 0 || axis.extent == extent; };
  return !input.dimensions || std::ranges::equal(*input.dimensions, shape, fits);
}

Reader fit_to_input(const TensorEntry& entry, const ValueInfo& input, const InputHints& hints, Facts& notes) {
  Reader reader = hints.dtype ? with_default_type(entry.open(), *hints.dtype) : entry.open();
  align_facts::InputConverted note{input.name, entry.origin};
  if (const formats::Untyped* bytes = formats::untyped(reader)) {
    reader = with_type(*bytes, input, hints);
    note.conversion.read_as = reader->dtype();
  }
  const Shape stored = reader->shape();
  const bool fits = takes_shape(input, stored) && !hints.layout && (input.dimensions || !hints.shape);
  const std::optional<Arrangement> arrangement = fits ? std::nullopt : arrangement_for(reader, input, hints);
  if (arrangement) {
    reader = arrangement->apply(reader);
    note.shape = reader->shape();
    note.conversion = {note.conversion.read_as, arrangement->layout, arrangement->is_padded(), stored != note.shape};
    note.is_layout_assumed = stored.size() <= 2 && !hints.layout && formats::squeezed(note.shape).size() >= 3;
  }
  if (note.conversion != align_facts::Conversion()) notes.emplace_back(AlignFact{note});
  return reader;
}

}  // namespace whydiff
