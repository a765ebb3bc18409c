#include "formats/onnx_tensor.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/numbers.h"
#include "formats/raw_array.h"
#include "formats/tree.h"
#include "formats/wire.h"

namespace whydiff::formats {
namespace {

enum FieldNumber : std::uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kDataLocation = 14,
};

bool holds_varints(const Field& field) {
  return field.number == kInt32Data || field.number == kInt64Data || field.number == kUint64Data;
}

bool holds_bytes(const Field& field) {
  return field.number == kRawData || field.number == kFloatData || field.number == kDoubleData;
}

bool is_four_bit(DType dtype) { return dtype == DType::i4 || dtype == DType::u4; }

[[noreturn]] void refuse_size(const RawArray& array, const std::string& path) {
  throw Error("{} has data that does not fit {} {}. Write it again.", path, name_of(array.dtype),
              shape_text(array.shape));
}

/// For data that is not one run of elements. A varint holds an element, or two 4-bit ones, in its low bytes.
Tensor decode(std::string_view message, const RawArray& array, std::int64_t size, const std::string& path) {
  const std::size_t width = size_of(array.dtype);
  if (std::ssize(message) > kMaxDecodedBytes) {
    throw Error("{} is above the limit of {} GiB for values outside raw_data. Save it with numpy.save.", path,
                kMaxDecodedBytes >> 30);
  }
  if (size / width > message.size()) refuse_size(array, path);
  Tensor tensor = Tensor::uninitialized(array.dtype, array.shape);
  std::int64_t filled = 0;
  const auto append = [&](const void* bytes, std::int64_t count) {
    if (count > size - filled) refuse_size(array, path);
    std::memcpy(tensor.writable_data() + filled, bytes, count);
    filled += count;
  };
  for_each_field(message, path, [&](const Field& field) {
    if (holds_bytes(field)) append(field.bytes.data(), std::ssize(field.bytes));
    if (holds_varints(field)) for_each_varint(field, path, [&](std::uint64_t value) { append(&value, width); });
  });
  if (filled != size) refuse_size(array, path);
  if (!is_four_bit(array.dtype)) return tensor;
  Tensor halves(DType::u8, array.shape);
  for (std::int64_t i = 0; i < halves.size(); ++i) {
    halves.writable<std::uint8_t>()[i] = tensor.values<std::uint8_t>()[i / 2] >> (i % 2 * 4);
  }
  return converted(halves, array.dtype);
}

Reader open_tensor(const std::string& path) {
  const MappedFile file(path);
  RawArray array;
  std::uint64_t type = 0;
  std::string_view data;
  std::int64_t pieces = 0;
  for_each_field(file.text(), path, [&](const Field& field) {
    if (field.number == kDims) {
      for_each_varint(field, path, [&](std::uint64_t extent) { add_axis(array.shape, extent, path); });
    }
    if (field.number == kDataType) type = field.value;
    if (field.number == kDataLocation && field.value != 0) {
      throw Error("{} keeps its values in another file. Save it with them inside.", path);
    }
    if (holds_bytes(field)) data = field.bytes;
    pieces += holds_bytes(field) || holds_varints(field);
  });
  const std::optional<DType> dtype = dtype_from_onnx(type);
  if (!dtype) throw Error("{} is not an ONNX tensor of real numbers. Save it as one, or leave it out.", path);
  array.dtype = *dtype;
  const std::int64_t size = is_four_bit(*dtype) ? (data_bytes(array, path) + 1) / 2 : data_bytes(array, path);
  if (pieces != 1 || data.empty() || is_four_bit(*dtype)) return reader_of(decode(file.text(), array, size, path));
  if (std::ssize(data) != size) refuse_size(array, path);
  array.offset = file.offset_of(data);
  return open_raw(bytes_of(File::open(path)), array);
}

std::string name_in(const std::string& path) {
  std::string name;
  try {
    const MappedFile file(path);
    for_each_field(file.text(), path, [&](const Field& field) {
      if (field.number == kName) name = field.bytes.substr(0, kMaxHeaderBytes);
    });
  } catch (const Error&) {
    // Opening the tensor says what is wrong with it.
  }
  return name;
}

/// The number in "out_0007__conv" or "7_conv", unless it belongs to the tensor's own name.
std::optional<std::int64_t> counter_in(const std::string& stem, const std::string& name) {
  const Names words = split(stem, '_');
  const std::string& word = words[words.size() > 2 && words[0] == "out" ? 1 : 0];
  const std::optional<Shape> number = shape_from(word);
  const bool is_formatted = word.size() > 2 && word[0] == '0';
  if (name.empty() || !number || (!is_formatted && has_word(name, word))) return std::nullopt;
  return number->front();
}

}  // namespace

TensorEntry onnx_tensor_entry(const std::string& stem, const std::string& path) {
  const std::string name = name_in(path);
  TensorEntry entry{name.empty() ? stem : name, path, [path] { return open_tensor(path); }, counter_in(stem, name)};
  if (const std::optional<TestDataPlace> place = test_data_place(entry)) entry.role = place->role;
  return entry;
}

std::optional<TestDataPlace> test_data_place(const TensorEntry& entry) {
  if (!entry.origin.ends_with(".pb")) return std::nullopt;
  const std::string file = entry.origin.substr(entry.origin.rfind('/') + 1);
  const Names words = split(file.substr(0, file.size() - 3), '_');
  const std::optional<Shape> number = words.size() == 2 ? shape_from(words[1]) : std::nullopt;
  if (!number || (words[0] != "input" && words[0] != "output")) return std::nullopt;
  return TestDataPlace{words[0] == "input" ? Role::input : Role::output, static_cast<std::size_t>(number->front())};
}

}  // namespace whydiff::formats
