#include "inputs/image_input.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.h"
#include "formats/image.h"
#include "inputs/facts.h"

namespace whydiff {
namespace {

/// Where a model's input has an image's axes. Negative extents are dynamic.
struct Frame {
  Shape shape;
  bool channels_first = true;

  std::int64_t& from_end(std::size_t place) { return shape[shape.size() - place]; }
  std::int64_t& channels() { return from_end(channels_first ? 3 : 1); }
  std::int64_t& rows() { return from_end(channels_first ? 2 : 3); }
  std::int64_t& columns() { return from_end(channels_first ? 1 : 2); }
};

Frame frame_of(const ValueInfo& input, const std::optional<Shape>& given, const std::string& path) {
  Frame frame{given.value_or(Shape())};
  if (!given && input.dimensions) {
    for (const Dimension& axis : *input.dimensions) frame.shape.push_back(axis.extent);
  }
  if (frame.shape.size() == 3 || frame.shape.size() == 4) {
    const auto counts_colours = [](std::int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
    const std::int64_t first = frame.from_end(3);
    const std::int64_t last = frame.from_end(1);
    frame.channels_first = counts_colours(first) && !(last == 3 && first != 3);
    if (counts_colours(frame.channels())) return frame;
  }
  throw Error(
      "{} is an image, and the input \"{}\" ({}) has no axis of 1, 3 or 4 colours. Give its --shape, or an npy file.",
      path, input.name, declared_shape(input));
}

/// "0.5" or "1/255".
double fraction_from(std::string_view text, std::string_view option) {
  // A list that was copied from code has a space after each comma.
  while (text.starts_with(' ')) text.remove_prefix(1);
  double parts[2] = {NAN, 1};
  const char* end = text.data() + text.size();
  const char* next = std::from_chars(text.data(), text.data() + text.size(), parts[0]).ptr;
  if (next + 1 < end && *next == '/') next = std::from_chars(next + 1, end, parts[1]).ptr;
  if (next != end || !std::isfinite(parts[0] / parts[1])) {
    throw Error("{} has \"{}\", which is not a number. Write it as 127.5 or 1/255.", option, text);
  }
  return parts[0] / parts[1];
}

std::vector<double> by_channel(const Names& texts, double otherwise, std::int64_t channels, std::string_view option) {
  if (texts.size() > 1 && std::ssize(texts) != channels) {
    throw Error("{} has {} values, and the input has {}. Give one, or one for each.", option, texts.size(),
                counted(channels, "channel"));
  }
  std::vector<double> values(channels, otherwise);
  for (std::size_t i = 0; i < values.size() && !texts.empty(); ++i) {
    values[i] = fraction_from(texts[i % texts.size()], option);
  }
  return values;
}

}  // namespace

Tensor image_as_input(const std::string& path, const ValueInfo& input, const std::optional<Shape>& shape,
                      const Preprocessing& preprocessing, Facts& notes) {
  Frame frame = frame_of(input, shape, path);
  const std::int64_t channels = frame.channels();
  const std::vector<double> mean = by_channel(preprocessing.mean, 0, channels, "--mean");
  const std::vector<double> scale = by_channel(preprocessing.scale, 1, channels, "--scale");
  Tensor image = formats::read_image(path, channels);
  if (frame.rows() < 0) frame.rows() = image.shape()[0];
  if (frame.columns() < 0) frame.columns() = image.shape()[1];
  if (frame.shape[0] < 0) frame.shape[0] = 1;
  input_facts::ImageRead note{
      .input = input.name, .path = path, .mean = preprocessing.mean, .scale = preprocessing.scale};
  if (frame.rows() != image.shape()[0] || frame.columns() != image.shape()[1]) {
    if (!preprocessing.may_resize) {
      throw Error(
          "{} is {} by {} pixels, and the input \"{}\" takes {} by {}. Give the image as the device was fed it.", path,
          image.shape()[1], image.shape()[0], input.name, frame.columns(), frame.rows());
    }
    image = formats::resized_image(image, frame.rows(), frame.columns());
    note.resized_to = {frame.columns(), frame.rows()};
  }

  const bool swaps = preprocessing.channel_order == "bgr" && channels >= 3;
  const std::int64_t pixels = frame.rows() * frame.columns();
  Tensor result = Tensor::uninitialized(input.dtype == DType::f64 ? DType::f64 : DType::f32, frame.shape);
  // A fixed batch is filled with copies.
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t channel = (frame.channels_first ? i / pixels : i) % channels;
    const std::int64_t pixel = (frame.channels_first ? i : i / channels) % pixels;
    const double level =
        image.values<std::uint8_t>()[pixel * channels + (swaps && channel < 3 ? 2 - channel : channel)];
    const double value = (level - mean[channel]) * scale[channel];
    if (result.dtype() == DType::f64) {
      result.writable<double>()[i] = value;
    } else {
      result.writable<float>()[i] = static_cast<float>(value);
    }
  }
  using enum input_facts::ImageRead::Colours;
  note.colours = channels == 1 ? grey : swaps ? bgr : rgb;
  notes.emplace_back(InputFact{note});
  return result;
}

void refuse_unused(const Preprocessing& preprocessing) {
  if (preprocessing.mean.empty() && preprocessing.scale.empty() && preprocessing.channel_order == "rgb") return;
  throw Error(
      "--mean, --scale and --channel-order are for PNG and JPEG files, and --input gives none. Leave them out.");
}

}  // namespace whydiff
