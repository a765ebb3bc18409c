#include "formats/npy.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/npy_header.h"
#include "formats/signature.h"

namespace whydiff::formats {
namespace {

constexpr std::string_view kExtension = ".npy";
/// The magic and two version bytes, which the header's length follows.
constexpr std::size_t kLengthAt = kNpyMagic.size() + 2;
/// One read of this size gets nearly any header.
constexpr std::int64_t kUsualHeaderBytes = 256;
constexpr std::size_t kDataAlignment = 64;

std::int64_t little_endian(std::string_view bytes) {
  std::int64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) number = number << 8 | static_cast<unsigned char>(bytes[i]);
  return number;
}

std::int64_t data_bytes(const RawArray& array, const std::string& origin) {
  try {
    return element_count(array.shape) * size_of(array.dtype);
  } catch (const Error& error) {
    throw Error("{} has a damaged npy header: {}. Write it again.", origin, error.what());
  }
}

void check_size(const RawArray& array, std::int64_t present, const std::string& origin) {
  const std::int64_t needed = data_bytes(array, origin);
  if (present < needed) {
    throw Error("{} is truncated: {} {} takes {}, and it has {}. Copy or write it again.", origin, name_of(array.dtype),
                shape_text(array.shape), counted(needed, "byte"), with_commas(present));
  }
  // NumPy would ignore the rest, but it means a wrong header, or further arrays that would go uncompared.
  if (present > needed) {
    throw Error(
        "{} is longer than its header says: {} {} takes {}, and it has {}. Save one array to each file, with "
        "its true type and shape.",
        origin, name_of(array.dtype), shape_text(array.shape), counted(needed, "byte"), with_commas(present));
  }
}

DType numpy_type(DType dtype) {
  switch (dtype) {
    case DType::bf16: return DType::f32;
    case DType::i4: return DType::i8;
    case DType::u4: return DType::u8;
    default: return dtype;
  }
}

}  // namespace

RawArray read_npy_header(const File& file, std::int64_t offset, std::int64_t size, const std::string& origin) {
  std::string start(std::min(size, kUsualHeaderBytes), '\0');
  file.read(offset, start.data(), start.size());
  if (!start.starts_with(kNpyMagic)) refuse_foreign(start, origin);
  if (start.size() < kLengthAt + 4) throw Error("{} is truncated. Copy or write it again.", origin);

  const int version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    throw Error("{} is in npy version {}, and whydiff reads 1 to 3. Save it again with numpy.save.", origin, version);
  }
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::int64_t length = little_endian(std::string_view(start).substr(kLengthAt, length_bytes));
  if (length > kMaxHeaderBytes) {
    throw Error("{} has a header of {}, above the limit of {}. Write it again.", origin, counted(length, "byte"),
                with_commas(kMaxHeaderBytes));
  }
  const std::int64_t data_at = kLengthAt + length_bytes + length;
  if (data_at > size) throw Error("{} is truncated. Copy or write it again.", origin);
  start.resize(data_at);
  if (data_at > kUsualHeaderBytes) file.read(offset, start.data(), start.size());

  RawArray array = parse_npy_dictionary(std::string_view(start).substr(kLengthAt + length_bytes), origin);
  check_size(array, size - data_at, origin);
  array.offset = offset + data_at;
  return array;
}

TensorEntry npy_entry(std::string name, const std::string& path) {
  return {std::move(name), path, [path] {
            const auto file = std::make_shared<const File>(File::open(path));
            return open_raw(file, read_npy_header(*file, 0, file->size(), path));
          }};
}

void write_npy(const File& file, const Tensor& tensor) {
  const Tensor stored = converted(tensor, numpy_type(tensor.dtype()));
  std::string dictionary = npy_dictionary(stored.dtype(), stored.shape());
  dictionary.append(kDataAlignment - 1 - (kLengthAt + 2 + dictionary.size()) % kDataAlignment, ' ').push_back('\n');
  std::string header(kNpyMagic);
  header += {1, 0, static_cast<char>(dictionary.size() & 0xff), static_cast<char>(dictionary.size() >> 8)};
  header += dictionary;
  file.write(0, header.data(), header.size());
  file.write(std::ssize(header), stored.data(), stored.byte_size());
}

bool has_npy_extension(std::string_view name) {
  return name.size() > kExtension.size() && lower_case(name.substr(name.size() - kExtension.size())) == kExtension;
}

std::string without_npy_extension(std::string_view name) {
  return std::string(has_npy_extension(name) ? name.substr(0, name.size() - kExtension.size()) : name);
}

}  // namespace whydiff::formats
