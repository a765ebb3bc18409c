#include "formats/npy.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "formats/bounds.h"
#include "formats/npy_header.h"
#include "formats/signature.h"
#include "formats/untyped.h"

namespace whydiff::formats {
namespace {

constexpr std::string_view kExtension = ".npy";
/// The magic and two version bytes, which the header's length follows.
constexpr std::size_t kLengthAt = kNpyMagic.size() + 2;
/// One read of this size gets nearly any header.
constexpr std::int64_t kUsualHeaderBytes = 256;
constexpr std::size_t kDataAlignment = 64;
/// Up to this size, a file is read in one call: a call costs more than copying its bytes again.
constexpr std::int64_t kSmallFileBytes = 16 << 10;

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

ReadBytes copy_of(const File& file, std::int64_t size) {
  const std::shared_ptr<char[]> content(new char[size]);
  file.read(0, content.get(), size);
  return [content](std::int64_t offset, void* destination, std::size_t bytes) {
    std::memcpy(destination, content.get() + offset, bytes);
  };
}

DType numpy_type(DType dtype) {
  switch (dtype) {
    case DType::i2:
    case DType::i4: return DType::i8;
    case DType::u2:
    case DType::u4: return DType::u8;
    default: return is_float(dtype) && (dtype == DType::bf16 || size_of(dtype) == 1) ? DType::f32 : dtype;
  }
}

}  // namespace

RawArray read_npy_header(const ReadBytes& bytes, std::int64_t offset, std::int64_t size, const std::string& origin) {
  std::string start(std::min(size, kUsualHeaderBytes), '\0');
  bytes(offset, start.data(), start.size());
  if (!start.starts_with(kNpyMagic)) refuse_foreign(start, origin);
  if (start.size() < kLengthAt + 4) throw Error("{} is truncated. Copy or write it again.", origin);

  const int version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    throw Error("{} is in npy version {}, and whydiff reads 1 to 3. Save it again with numpy.save.", origin, version);
  }
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const auto length = static_cast<std::int64_t>(little_endian(std::string_view(start).substr(kLengthAt, length_bytes)));
  if (length > kMaxHeaderBytes) {
    throw Error("{} has a header of {}, above the limit of {}. Write it again.", origin, counted(length, "byte"),
                with_commas(kMaxHeaderBytes));
  }
  const std::int64_t data_at = kLengthAt + length_bytes + length;
  if (data_at > size) throw Error("{} is truncated. Copy or write it again.", origin);
  start.resize(data_at);
  if (data_at > kUsualHeaderBytes) bytes(offset, start.data(), start.size());

  RawArray array = parse_npy_dictionary(std::string_view(start).substr(kLengthAt + length_bytes), origin);
  check_size(array, size - data_at, origin);
  array.offset = offset + data_at;
  return array;
}

Reader open_npy(ReadBytes bytes, const RawArray& array, const std::string& origin) {
  Reader reader = open_raw(std::move(bytes), array);
  return array.opaque ? std::make_shared<Untyped>(reader, origin, array.shape, std::nullopt) : reader;
}

TensorEntry npy_entry(std::string name, const std::string& path) {
  return {std::move(name), path, [path] {
            File file = File::open(path);
            const std::int64_t size = file.size();
            ReadBytes bytes = size > kSmallFileBytes ? bytes_of(std::move(file)) : copy_of(file, size);
            const RawArray array = read_npy_header(bytes, 0, size, path);
            return open_npy(std::move(bytes), array, path);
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
