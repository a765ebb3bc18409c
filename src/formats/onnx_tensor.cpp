#include "formats/onnx_tensor.h"

#include "core/error.h"
#include "core/small_types.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/numbers.h"
#include "formats/raw_array.h"
#include "formats/tree.h"
#include "ir/onnx/tensor_proto.h"
#include "ir/onnx/wire.h"
#include "platform/system.h"

namespace whydiff::formats {
namespace {

using Proto = onnx::TensorProto;

/// A message without its values. Parsing those would copy them, however large they are.
struct Header {
  Proto proto;
  /// The fields that hold values, and the last of them.
  std::int64_t pieces = 0;
  Field values;
};

void parse(std::string_view message, Proto& proto, const std::string& path) {
  if (!proto.ParseFromArray(message.data(), static_cast<int>(message.size()))) refuse_message(path);
}

Header header_of(std::string_view message, const std::string& path) {
  Header header;
  std::string kept;
  for_each_field(message, path, [&](const Field& field) {
    switch (field.number) {
      case Proto::kDimsFieldNumber:
      case Proto::kDataTypeFieldNumber:
      case Proto::kNameFieldNumber:
      case Proto::kDataLocationFieldNumber:
        if (kept.size() + field.whole.size() > kMaxHeaderBytes) refuse_message(path);
        kept += field.whole;
        break;
      case Proto::kRawDataFieldNumber:
      case Proto::kFloatDataFieldNumber:
      case Proto::kDoubleDataFieldNumber:
        ++header.pieces;
        header.values = field;
        break;
      default: break;
    }
  });
  parse(kept, header.proto, path);
  return header;
}

/// Whether the values lie in the file as they would in memory.
bool is_one_run(const Header& header, DType dtype) {
  if (header.pieces != 1 || header.values.bytes.empty()) return false;
  switch (header.values.number) {
    case Proto::kFloatDataFieldNumber: return dtype == DType::f32;
    case Proto::kDoubleDataFieldNumber: return dtype == DType::f64;
    default: return !is_packed(dtype);
  }
}

Reader open_tensor(const std::string& path) {
  const MappedFile file(path);
  const Header header = header_of(file.text(), path);
  if (header.proto.data_location() == Proto::EXTERNAL) {
    throw Error("{} keeps its values in another file. Save it with them inside.", path);
  }
  const std::optional<DType> dtype = dtype_from_onnx(header.proto.data_type());
  if (!dtype) throw Error("{} is not an ONNX tensor of real numbers. Save it as one, or leave it out.", path);
  if (is_one_run(header, *dtype)) {
    const std::string_view values = header.values.bytes;
    return open_raw(bytes_of(File::open(path)),
                    {*dtype, shape_filled_by(values.size(), header.proto, *dtype, {path}), file.offset_of(values)});
  }
  if (std::ssize(file.text()) > kMaxDecodedBytes) {
    throw Error("{} is above the limit of {} GiB for values outside raw_data. Save it with numpy.save.", path,
                kMaxDecodedBytes >> 30);
  }
  const auto whole = std::make_shared<Proto>();
  parse(file.text(), *whole, path);
  return reader_of(tensor_from(*whole, {path, whole}).value());
}

std::string name_in(const std::string& path) {
  try {
    return header_of(MappedFile(path).text(), path).proto.name();
  } catch (const Error&) {
    // Opening the tensor says what is wrong with it.
    return "";
  }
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
  const std::string file(file_name_of(entry.origin));
  const Names words = split(file.substr(0, file.size() - 3), '_');
  const std::optional<Shape> number = words.size() == 2 ? shape_from(words[1]) : std::nullopt;
  if (!number || (words[0] != "input" && words[0] != "output")) return std::nullopt;
  return TestDataPlace{words[0] == "input" ? Role::input : Role::output, static_cast<std::size_t>(number->front())};
}

}  // namespace whydiff::formats
