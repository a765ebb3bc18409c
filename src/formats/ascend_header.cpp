#include "formats/ascend_header.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/json_scanner.h"
#include "formats/raw_array.h"
#include "ir/onnx/wire.h"

namespace whydiff::formats {
namespace {

constexpr std::int64_t kLengthBytes = 8;
/// Above any device's memory, and small enough to add up.
constexpr std::uint64_t kMaxTensorBytes = std::uint64_t{1} << 48;
constexpr std::uint64_t kHiFloat8 = 33;

AscendTensor describe(std::string_view message, bool is_output, const std::string& path) {
  // The higher bytes may hold the number of groups and C0, which the shape shows too.
  constexpr std::uint64_t kPrimaryFormat = 0xff;
  const auto read_shape = [&](const Field& outer, Shape& shape) {
    for_each_field(outer.bytes, path, [&](const Field& field) {
      if (field.number == 1) for_each_varint(field, path, [&](std::uint64_t extent) { add_axis(shape, extent, path); });
    });
  };
  AscendTensor result;
  for_each_field(message, path, [&](const Field& field) {
    if (field.number == 1) result.type = field.value;
    if (field.number == 2) result.format = field.value & kPrimaryFormat;
    if (field.number == 3) read_shape(field, result.shape);
    if (field.number == (is_output ? 6 : 5)) result.size = field.value;
    if (field.number == (is_output ? 7 : 6)) read_shape(field, result.original_shape);
    if (field.number != 4 || !is_output) return;
    for_each_field(field.bytes, path, [&](const Field& inner) {
      if (inner.number == 1) result.original_op = inner.bytes;
      if (inner.number == 2) result.original_number = static_cast<std::uint32_t>(inner.value);
      if (inner.number == 4) result.original_format = inner.value;
    });
  });
  return result;
}

/// From a range, `{"lower": 0, "higher": 8}`, for each axis.
Shape read_ranges(JsonScanner& json, const std::string& path) {
  Shape shape;
  json.for_each_item([&] {
    std::map<std::string, std::int64_t> ends;
    json.for_each_member([&](const std::string& key) { ends[key] = json.integer(); });
    if (ends["lower"] < 0 || ends["higher"] < ends["lower"]) json.refuse();
    add_axis(shape, ends["higher"] - ends["lower"], path);
  });
  return shape;
}

/// An attribute is a name and a value, and that of FFTS+ is JSON.
std::optional<Slicing> read_slicing(std::string_view attribute, const std::string& path) {
  std::string_view text;
  for_each_field(attribute, path, [&](const Field& field) {
    if (field.number == 2) text = field.bytes;
  });
  if (text.find("\"outputCutList\"") == std::string_view::npos) return std::nullopt;
  Slicing slicing;
  bool is_automatic = false;
  JsonScanner json(text, path);
  const auto list = [&](const auto& visit) { json.peek() == '[' ? json.for_each_item(visit) : void(json.skip()); };
  json.for_each_member([&](const std::string& key) {
    if (key == "slice_instance_num") {
      slicing.count = json.integer();
    } else if (key == "outputCutList") {
      list([&] {
        Shape& cut = slicing.cuts.emplace_back();
        list([&] { add_axis(cut, json.integer(), path); });
      });
    } else if (key == "output_tensor_slice") {
      list([&] {
        std::vector<Shape>& shapes = slicing.shapes.emplace_back();
        list([&] { shapes.push_back(read_ranges(json, path)); });
      });
    } else if (const std::string_view value = json.skip(); key == "threadMode") {
      is_automatic = value != "0" && value != "false";
    }
  });
  if (!is_automatic) slicing.shapes.clear();
  return slicing;
}

/// After the sign, a prefix gives the width of the exponent. That has a sign of its own and a hidden leading 1.
double hifloat8_value(unsigned bits) {
  constexpr unsigned kNan = 0x80;
  constexpr unsigned kInfinity = 0x6f;
  constexpr int kSubnormalBias = 23;
  if (bits == 0 || bits == kNan) return bits == 0 ? 0 : NAN;
  const double sign = bits < kNan ? 1 : -1;
  const unsigned rest = bits % kNan;
  if (rest == kInfinity) return sign * HUGE_VAL;
  if (rest < 8) return std::ldexp(sign, static_cast<int>(rest) - kSubnormalBias);
  const unsigned width = rest >= 32 ? rest / 32 + 1 : rest / 16;
  const unsigned steps = 1U << std::min(3U, 5 - width);
  const unsigned field = rest / steps % (1U << width);
  const unsigned lead = (1U << width) / 2;
  const int exponent = field < lead ? static_cast<int>(field + lead) : -static_cast<int>(field);
  return std::ldexp(sign * (steps + rest % steps) / steps, exponent);
}

/// The judge does not know how this type rounds.
class HiFloat8 final : public Coarse {
 public:
  explicit HiFloat8(Reader bytes) : Coarse(DType::f32, bytes->shape()), bytes_(std::move(bytes)) {}

  const std::byte* read(std::int64_t first, std::int64_t count, std::byte* scratch) const override {
    std::vector<std::byte> stored(count);
    const std::byte* bits = bytes_->read(first, count, stored.data());
    std::vector<double> values(count);
    for (std::int64_t i = 0; i < count; ++i) values[i] = hifloat8_value(std::to_integer<unsigned>(bits[i]));
    convert_elements(DType::f64, reinterpret_cast<const std::byte*>(values.data()), DType::f32, scratch, count);
    return scratch;
  }

 private:
  Reader bytes_;
};

}  // namespace

bool starts_like_ascend_file(std::string_view start) {
  return start.size() > kLengthBytes && little_endian(start.substr(4, 4)) == 0 && start[kLengthBytes] == '\n';
}

AscendHeader read_ascend_header(const std::string& path) {
  const MappedFile file(path);
  const std::uint64_t length = little_endian(file.text().substr(0, kLengthBytes));
  if (length > kMaxAscendHeaderBytes) {
    throw Error("{} claims a header above the limit of {}, so it is damaged or no Ascend dump. Dump it again.", path,
                counted(kMaxAscendHeaderBytes, "byte"));
  }
  std::uint64_t offset = kLengthBytes + length;
  if (offset > file.text().size()) throw Error("{} is truncated. Copy or write it again.", path);
  AscendHeader header;
  for_each_field(file.text().substr(kLengthBytes, length), path, [&](const Field& field) {
    if (field.number == 2) header.time = static_cast<std::int64_t>(field.value);
    if (field.number == 3) header.outputs.push_back(describe(field.bytes, true, path));
    if (field.number == 4) header.inputs.push_back(describe(field.bytes, false, path));
    if (field.number == 6) header.op = field.bytes;
    if (field.number == 7 && !header.slicing) header.slicing = read_slicing(field.bytes, path);
    if (header.inputs.size() + header.outputs.size() > kMaxAscendTensors) {
      throw Error("{} is damaged. Dump it again.", path);
    }
  });
  if (header.inputs.empty() && header.outputs.empty()) throw Error("{} holds no tensors. Dump it again.", path);
  for (auto* tensors : {&header.inputs, &header.outputs}) {
    for (AscendTensor& tensor : *tensors) {
      tensor.origin =
          fmt::format("{} {} in {}", tensors == &header.outputs ? "output" : "input", &tensor - tensors->data(), path);
      if (tensor.size > kMaxTensorBytes) throw Error("{} has an impossible size. Dump it again.", tensor.origin);
      tensor.offset = offset;
      offset += tensor.size;
    }
  }
  return header;
}

Reader open_ascend_tensor(const AscendTensor& tensor, const std::string& path) {
  static const std::map<std::uint64_t, DType> kTypes{
      {1, DType::f32},       {2, DType::f16},    {3, DType::i8},    {4, DType::u8},         {5, DType::i16},
      {6, DType::u16},       {7, DType::i32},    {8, DType::i64},   {9, DType::u32},        {10, DType::u64},
      {11, DType::boolean},  {12, DType::f64},   {18, DType::i8},   {19, DType::i16},       {20, DType::i32},
      {21, DType::u8},       {22, DType::u16},   {27, DType::bf16}, {kHiFloat8, DType::u8}, {34, DType::f8e5m2},
      {35, DType::f8e4m3fn}, {36, DType::f8e8m0}};
  const std::string& origin = tensor.origin;
  if (!kTypes.contains(tensor.type)) {
    throw Error("{} has Ascend's element type {}, which whydiff does not read. Convert it to npy.", origin,
                tensor.type);
  }
  File file = File::open(path);
  if (tensor.offset + tensor.size > static_cast<std::uint64_t>(file.size())) {
    throw Error("{} is truncated. Copy or write the file again.", origin);
  }
  RawArray array{kTypes.at(tensor.type), tensor.shape, static_cast<std::int64_t>(tensor.offset)};
  if (array.shape.empty() && tensor.size == 0) array.shape = {0};
  // A buffer may be longer than its tensor, for alignment.
  if (static_cast<std::uint64_t>(data_bytes(array, origin)) > tensor.size) {
    throw Error("{} is damaged: it has too few bytes for {} {}. Dump it again.", origin, name_of(array.dtype),
                shape_text(array.shape));
  }
  Reader reader = open_raw(bytes_of(std::move(file)), array);
  return tensor.type == kHiFloat8 ? std::make_shared<HiFloat8>(std::move(reader)) : reader;
}

std::optional<Arrangement> arrangement_of(const AscendTensor& tensor) {
  static const std::map<std::uint64_t, Layout> kFormats{
      {1, Layout::channels_last},  {3, Layout::blocked},     {4, Layout::fractal_z},      {12, Layout::blocked},
      {27, Layout::channels_last}, {29, Layout::fractal_nz}, {32, Layout::blocked_slices}};
  const auto format = kFormats.find(tensor.format);
  if (format == kFormats.end() || tensor.original_shape.empty() || tensor.original_shape == tensor.shape) return {};
  // A dynamic model leaves negative extents in its original shapes.
  if (std::ranges::min(tensor.original_shape) < 0) return {};
  for (const Shape& shape : {tensor.shape, tensor.original_shape}) data_bytes({DType::u8, shape}, tensor.origin);
  const auto original = kFormats.find(tensor.original_format);
  const bool was_channels_last = original != kFormats.end() && original->second == Layout::channels_last;
  return stated_arrangement(format->second, tensor.shape, tensor.original_shape, was_channels_last);
}

}  // namespace whydiff::formats
