#include "formats/openvino_gpu.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/error.h"
#include "formats/arrangement.h"
#include "formats/kind.h"
#include "formats/numbers.h"
#include "formats/untyped.h"
#include "formats/value_lines.h"

namespace whydiff::formats {
namespace {

/// Batch, features, and up to six of space, in the order of a shape.
constexpr std::string_view kAxes = "bfvuwzyx";
/// No format has larger blocks.
constexpr std::int64_t kLargestGpuBlock = 128;
/// From here on f16's steps are 60 times the printing error, so that few values lie near one by chance.
constexpr double kShowsHalves = 1.0 / 32;
constexpr std::int64_t kGpuValuesToShowHalves = 4;

/// One axis of a buffer: one of the tensor's, or with a size, the place within a block of it.
struct StoredAxis {
  char axis = 0;
  std::int64_t block = 0;
};

/// A format lists them, outermost first: in b_fs_yx_fsv16, "fs" counts the blocks and "fsv16" the features in one.
std::vector<StoredAxis> stored_axes(const std::string& format) {
  std::vector<StoredAxis> axes;
  for (const std::string& word : split(format, '_')) {
    if (word.size() > 3 && word.substr(1, 2) == "sv") {
      const std::int64_t block = shape_from(word.substr(3)).value_or(Shape{0}).front();
      if (block < 1 || block > kLargestGpuBlock) return {};
      axes.push_back({word[0], block});
    } else {
      for (const char axis : word.size() == 2 && word[1] == 's' ? word.substr(0, 1) : word) axes.push_back({axis});
    }
  }
  return axes;
}

/// The tensor's axes among them, in the order of its shape.
std::string tensor_axes(const std::vector<StoredAxis>& stored) {
  std::string axes;
  for (const char axis : kAxes) {
    if (std::ranges::count(stored, axis, &StoredAxis::axis) > 0) axes += axis;
  }
  return axes;
}

Arrangement arrangement_in(const std::string& format, const Shape& shape, const std::string& path) {
  const auto refuse = [&] {
    throw Error("{} is in the format {}, which whydiff cannot undo for the shape {}. Dump it as text that is not raw.",
                path, format, shape_text(shape));
  };
  data_bytes({DType::u8, shape}, path);
  const std::vector<StoredAxis> stored = stored_axes(format);
  const std::string axes = tensor_axes(stored);
  if (axes.empty() || axes.size() != shape.size()) refuse();
  Arrangement result{Layout::blocked, Shape(stored.size()), {}, shape, shape, 1};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Shape places;
    for (std::size_t k = 0; k < stored.size(); ++k) {
      if (stored[k].axis == axes[i]) places.push_back(static_cast<std::int64_t>(k));
    }
    if (places.size() > 2 || stored[places[0]].block != 0 || (places.size() == 2 && stored[places[1]].block == 0))
      refuse();
    const std::int64_t block = places.size() == 2 ? stored[places[1]].block : 1;
    result.stored[places.back()] = block;
    result.stored[places[0]] = shape[i] / block + (shape[i] % block > 0 ? 1 : 0);
    result.padded[i] = result.stored[places[0]] * block;
    result.order.insert(result.order.end(), places.begin(), places.end());
  }
  if (result.order.size() != stored.size()) refuse();
  data_bytes({DType::u8, result.stored}, path);
  return result;
}

/// The type, the extents and the format at the end of a stem, or nothing.
Names layout_fields(std::string_view& stem) {
  Names fields(3);
  std::string_view rest = stem;
  for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
    const std::size_t gap = rest.rfind("__");
    if (gap == std::string_view::npos) return {};
    *field = rest.substr(gap + 2);
    rest = rest.substr(0, gap);
  }
  std::ranges::replace(fields[1], '_', 'x');
  if (!shape_from(fields[1])) return {};
  stem = rest;
  return fields;
}

std::pair<DType, Arrangement> described_by_name(const std::string& path) {
  const std::string stem = stem_of(path);
  std::string_view rest = stem;
  const Names fields = layout_fields(rest);
  const std::optional<DType> type = fields.empty() ? std::nullopt
                                                   : dtype_spelled(fields[0] == "boolean"  ? "bool"
                                                                   : fields[0] == "f8e4m3" ? "fp8"
                                                                                           : fields[0]);
  if (!type) throw Error("{} does not end in a type that whydiff reads, a shape and a format. Dump it as text.", path);
  return {*type, arrangement_in(fields[2], shape_from(fields[1]).value_or(Shape{}), path)};
}

Reader open_binary(const std::string& path) {
  const auto [type, arrangement] = described_by_name(path);
  File file = File::open(path);
  const RawArray array{type, arrangement.stored};
  const std::int64_t due = data_bytes(array, path);
  if (due == 0) return reader_of(Tensor(type, arrangement.wanted));
  if (file.size() < due) throw Error("{} is truncated. Copy or write it again.", path);
  if (file.size() > due) throw Error("{} has padding that its name does not describe. Dump it as text.", path);
  return arrangement.apply(open_raw(bytes_of(std::move(file)), array));
}

/// What follows a label, up to a comma or a bracket.
std::string_view after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  text = at == std::string_view::npos ? "" : text.substr(at + label.size());
  return text.substr(0, text.find_first_of(",])"));
}

/// Text does not say its type. f16 is restored, but for what lay below the sixth decimal.
Reader in_printed_type(const Tensor& values) {
  const Tensor single = converted(values, DType::f32);
  if (identical(converted(single, DType::f64), values)) return reader_of(single);
  std::int64_t telling = 0;
  for (const double value : values.values<double>()) {
    if (!std::isfinite(value)) continue;
    if (!(std::abs(round_to(DType::f16, value) - value) <= kGpuPrintingError)) return coarse(single);
    telling += std::abs(value) >= kShowsHalves;
  }
  return telling < kGpuValuesToShowHalves ? coarse(single) : reader_of(converted(values, DType::f16));
}

/// Under a line such as "shape: [b:1, f:8, x:5, y:4, z:1, w:1, g:1] (count: 160, original format: bfyx)". Unless that
/// ends in "raw data", the values are in plain order, whatever the format.
Reader open_gpu_text(const std::string& path) {
  const ValueLines lines(path);
  const std::string_view heading = lines.heading();
  if (heading == "Empty") throw Error("{} is of a layer that had no memory. Leave that layer out of the dump.", path);
  if (heading.find("original shape") != std::string_view::npos) {
    throw Error("{} holds only a part of its batch. Dump it without a limit on the batch.", path);
  }
  const std::string_view extents = heading.substr(0, heading.find(']'));
  const std::string format(after(heading, "original format: "));
  const std::string axes = tensor_axes(stored_axes(format));
  Shape shape;
  for (const char axis : kAxes) {
    const std::string_view text = after(extents, fmt::format("{}{}:", axis == 'b' ? '[' : ' ', axis));
    if (text.empty() && (axis == 'u' || axis == 'v')) continue;
    const Shape extent = shape_from(text).value_or(Shape{});
    if (!heading.starts_with("shape: [") || extent.size() != 1) {
      throw Error("{} does not start with a shape, as the GPU plugin's text does. Copy or write it again.", path);
    }
    if (extent[0] != 1 || axes.find(axis) != std::string::npos) shape.push_back(extent[0]);
  }
  const std::int64_t count = data_bytes({DType::u8, shape}, path);
  if (count == 0) return reader_of(Tensor(DType::f32, shape));
  if (heading.find("raw data") == std::string_view::npos) return in_printed_type(lines.values(count).reshaped(shape));
  const Arrangement arrangement = arrangement_in(format, shape, path);
  return in_printed_type(arrangement.apply(reader_of(lines.values(element_count(arrangement.stored))))->load());
}

}  // namespace

std::string_view without_gpu_layout(std::string_view stem) {
  layout_fields(stem);
  return stem;
}

bool has_unstated_padding(const std::string& path) {
  if (!path.ends_with(".bin")) return false;
  try {
    const auto [type, arrangement] = described_by_name(path);
    const std::int64_t due = data_bytes({type, arrangement.stored}, path);
    return due > 0 && File::open(path).size() > due;
  } catch (const Error&) {
    // Opening it says what is wrong.
    return false;
  }
}

TensorEntry gpu_entry(std::string name, const std::string& path) {
  return {std::move(name), path, [path] { return path.ends_with(".bin") ? open_binary(path) : open_gpu_text(path); }};
}

}  // namespace whydiff::formats
