#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/views.h"

namespace whydiff::formats {

/// The order in which a device keeps a tensor's values, relative to the order in which they are wanted.
enum class Layout : std::uint8_t {
  plain,
  channels_last,   ///< NHWC for NCHW, at any rank from 3.
  channels_first,  ///< The reverse.
  blocked,         ///< NC1HWC0: the channels in blocks of C0, innermost.
  fractal_nz,      ///< The last two axes in tiles, a column of tiles at a time.
  blocked_slices,  ///< NDC1HWC0: as `blocked`, for each slice of a volume.
  fractal_z,       ///< A convolution's weights, in tiles of filters and channels. Only ever stated.
};

/// "NHWC" and so on.
std::string_view name_of(Layout layout);

/// One way to get a tensor of a wanted shape from a device's buffer: permute, merge, crop.
struct Arrangement {
  Layout layout = Layout::plain;
  /// The buffer's axes.
  Shape stored;
  Shape order;
  /// The wanted shape, with the device's padding.
  Shape padded;
  Shape wanted;
  /// Which of the wanted axes counts the channels.
  std::size_t channel_axis = 0;

  bool is_padded() const { return padded != wanted; }
  /// Where an element of the wanted tensor lies in the buffer.
  std::int64_t position_in_buffer(std::int64_t position) const;
  Reader apply(const Reader& buffer) const;
};

/// The arrangements whose buffer has the shape `stored`, axes of extent 1 aside; or if there are none, those whose
/// buffer has it once neighbouring axes are merged or split. The commonest come first.
std::vector<Arrangement> arrangements(const Shape& stored, const Shape& wanted);

/// The arrangement in a layout that a file states, with blocks of whatever size `stored` shows. Where the shape allows
/// both, `channels_last` says at which end of it the channels are wanted.
std::optional<Arrangement> stated_arrangement(Layout layout, const Shape& stored, const Shape& wanted,
                                              bool channels_last);

/// The buffer as it is, under the wanted shape.
Arrangement plain_arrangement(const Shape& wanted);

/// Without its axes of extent 1.
Shape squeezed(Shape shape);

}  // namespace whydiff::formats
